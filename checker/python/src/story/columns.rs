//! Lays out rows, each of which belongs to one column.

use std::fmt::Write;

const PAGE_WIDTH: usize = 108;
const NARROWEST: usize = 6;
const WIDEST: usize = 36;
/// So many rows are kept from the start and from the end.
const FIRST_ROWS: usize = 30;
const LAST_ROWS: usize = 90;

/// A row may run on across the columns to its right, since they are empty there.
pub(super) fn lay_out(headings: &[String], rows: &[(usize, String)]) -> String {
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
    let left_out = FIRST_ROWS..rows.len().saturating_sub(LAST_ROWS);
    for (index, (column, content)) in rows.iter().enumerate() {
        if !left_out.contains(&index) {
            text += &row(*column, content);
        } else if index == left_out.start {
            _ = writeln!(text, "... {} rows left out ...", left_out.len());
        }
    }
    text
}
