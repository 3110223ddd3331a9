//! Lays out rows, each of which belongs to one column.

use std::fmt::Write;

const PAGE_WIDTH: usize = 108;
const NARROWEST: usize = 6;
const WIDEST: usize = 36;
/// Of a longer table, only the last rows are kept, and those near a key row.
const MOST_ROWS: usize = 48;
const LAST_ROWS: usize = 12;
const CONTEXT: usize = 3;

pub(super) struct Row {
    pub column: usize,
    pub text: String,
    pub is_key: bool,
}

/// A row may run on across the columns to its right, since they are empty there.
pub(super) fn lay_out(headings: &[String], rows: &[Row]) -> String {
    let width = (PAGE_WIDTH / headings.len().max(1)).clamp(NARROWEST, WIDEST);
    let row = |column: usize, text: &str| {
        let mut line = format!("{}| {text}", format!("{:width$}", "|").repeat(column));
        for later in column + 1..headings.len() {
            if let Some(gap) = (later * width).checked_sub(line.chars().count()).filter(|gap| *gap > 0) {
                _ = write!(line, "{:gap$}|", "");
            }
        }
        line + "\n"
    };
    let mut text: String = if headings.iter().all(|heading| heading.chars().count() < width - 2) {
        headings
            .iter()
            .map(|heading| format!("{:width$}", format!("| {heading}")))
            .collect::<String>()
            .trim_end()
            .to_owned()
            + "\n"
    } else {
        headings.iter().enumerate().map(|(column, heading)| row(column, heading)).collect()
    };
    _ = writeln!(text, "{}", format!("{:-<width$}", "+").repeat(headings.len()));
    let is_kept = |index: usize| {
        rows.len() <= MOST_ROWS
            || index + LAST_ROWS >= rows.len()
            || rows[index.saturating_sub(CONTEXT)..=index + CONTEXT].iter().any(|row| row.is_key)
    };
    let marked: Vec<_> = rows.iter().enumerate().map(|(index, row)| (is_kept(index), row)).collect();
    for run in marked.chunk_by(|one, next| one.0 == next.0) {
        if run[0].0 || run.len() <= 2 {
            text.extend(run.iter().map(|(_, it)| row(it.column, &it.text)));
        } else {
            _ = writeln!(text, "... {} rows left out ...", run.len());
        }
    }
    text
}
