//! The top of a file: which rows are titles, which is the header, and where the data starts.

use std::ops::Range;

use anyhow::{Result, anyhow, bail};

use super::columns::{listed, numbered_order, positions};
use super::number::looks_numeric;
use crate::failure::hinted;

/// How many rows are looked at.
pub const ROWS: usize = 200;
/// The most rows of units or types under a header.
const MOST_LABELS: usize = 2;

pub struct Head {
    /// Empty if there is none.
    pub header: Vec<String>,
    /// Rows under the header that are taken for its units or types.
    pub labels: Range<usize>,
    pub data_start: usize,
}

impl Head {
    /// `rows` are the first of a file, and none is blank.
    pub fn find(rows: &[Vec<String>], names: &[&str]) -> Result<Self> {
        // Above a header with the policy's names, only a whole row of numbers is no title.
        let is_whole = |row: &&Vec<String>| {
            row.len() >= names.len() && row.iter().all(|cell| looks_numeric(cell))
        };
        let named =
            rows.iter().take_while(|row| !is_whole(row)).position(|row| has_all(row, names));
        let first = (named.unwrap_or(0)..rows.len()).find(|&at| is_data(&rows[at], names));
        let width = first.map_or(names.len(), |at| rows[at].len());
        let above: Vec<_> =
            rows[..first.unwrap_or(rows.len())].iter().map(|row| unmarked(row, width)).collect();

        let Some(at) = header_among(&above, width, first.is_some(), names) else {
            let Some(first) = first else { bail!(no_numbers(rows)) };
            if names.len() > 2 && counts_up(&rows[first]) {
                let error = anyhow!("its first row, 0, 1, 2 and so on, may be a header or data");
                return Err(hinted(error, format!("start it with the header {}", listed(names))));
            }
            return Ok(Self { header: Vec::new(), labels: 0..0, data_start: first });
        };

        // Whatever else is under the header counts as data, so that a bad row is not passed over.
        let under = &rows[at + 1..];
        if !under.is_empty() && under.iter().all(|row| is_comment(&row[0])) {
            bail!(no_numbers(rows));
        }
        let labels = at + 1 + under.iter().take_while(|row| is_comment(&row[0])).count();
        let is_label = |row: &&Vec<String>| {
            first.is_some() && !is_comment(&row[0]) && !row.iter().any(|cell| looks_numeric(cell))
        };
        let end = labels + rows[labels..].iter().take(MOST_LABELS).take_while(is_label).count();
        Ok(Self { header: above[at].to_vec(), labels: labels..end, data_start: end })
    }
}

fn no_numbers(rows: &[Vec<String>]) -> String {
    match rows.len() {
        ROWS => format!("it has no numbers in its first {ROWS} rows"),
        _ => "it has no rows of numbers".into(),
    }
}

/// The row with the most of the policy's names, or else one that is as wide as the data.
fn header_among(rows: &[&[String]], width: usize, has_data: bool, names: &[&str]) -> Option<usize> {
    let matches = |&at: &usize| positions(rows[at], names).iter().flatten().count();
    let named = (0..rows.len()).max_by_key(matches).filter(|at| matches(at) > 0);
    let mut as_wide = (0..rows.len()).filter(|&at| rows[at].len() == width);
    let is_numbered = |&at: &usize| numbered_order(rows[at], &Vec::from_iter(0..width)).is_some();
    let numbered = as_wide.clone().rfind(is_numbered);
    named.or(numbered).or_else(|| if has_data { as_wide.next_back() } else { as_wide.next() })
}

/// NumPy writes its header as a comment, which a space may have split from the mark.
pub fn unmarked(row: &[String], width: usize) -> &[String] {
    &row[usize::from(row[0] == "#" && width < row.len())..]
}

/// Whether a row that starts with this cell is a comment, or the fence of a block of Markdown.
pub fn is_comment(first_cell: impl AsRef<[u8]>) -> bool {
    let cell = first_cell.as_ref();
    cell.starts_with(b"```")
        || (cell.starts_with(b"#") && !looks_numeric(&String::from_utf8_lossy(cell)))
}

/// Whether a row is data, and not a title or a header.
fn is_data(cells: &[String], names: &[&str]) -> bool {
    let numbers = cells.iter().filter(|cell| looks_numeric(cell)).count();
    // pandas writes an empty cell above its index, then column numbers for want of names.
    let numbered = cells[0].is_empty() && cells.len() > names.len() && counts_up(&cells[1..]);
    let mostly =
        cells.len() >= names.len() || 2 * numbers > cells.len() || looks_numeric(&cells[0]);
    numbers > 0 && mostly && !numbered && !is_comment(&cells[0]) && !has_all(cells, names)
}

/// Whether a row has each of the policy's names, and is not just numbers.
fn has_all(cells: &[String], names: &[&str]) -> bool {
    !cells.iter().all(|cell| looks_numeric(cell))
        && positions(cells, names).iter().all(Option::is_some)
}

fn counts_up(cells: &[String]) -> bool {
    cells.iter().enumerate().all(|(index, cell)| *cell == index.to_string())
}
