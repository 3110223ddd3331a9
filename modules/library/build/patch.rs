//! Applies the find-and-replace patches that `overrides/README.md` describes.

/// Fails unless every piece of text to find occurs exactly once.
pub fn apply(mut source: String, patch: &str) -> Result<String, String> {
    let patch = patch.replace("\r\n", "\n");
    let mut edits = patch.split("--- end").filter(|edit| !edit.trim().is_empty());
    edits.try_for_each(|edit| {
        if let Some((_reason, addition)) = edit.split_once("--- append\n") {
            source += addition;
            return Ok(());
        }
        let parts = edit.split_once("--- find\n").and_then(|(_reason, rest)| rest.split_once("--- replace\n"));
        let (old, new) = parts.ok_or(format!("expected `--- find` and `--- replace`, or `--- append`, in:\n{edit}"))?;
        let count = source.matches(old).count();
        if count != 1 {
            return Err(format!("this text occurs {count} times rather than once:\n{old}"));
        }
        source = source.replacen(old, new, 1);
        Ok(())
    })?;
    Ok(source)
}
