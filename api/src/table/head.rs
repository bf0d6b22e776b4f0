//! The top of a file: titles, the header and its units, down to the first row of numbers.

use std::io::{BufRead, Read};

use super::columns::{numbered_order, order_by_name};
use super::number::looks_numeric;
use crate::{Context, Result};

/// In order of preference, where several split a row equally well.
const SEPARATORS: [u8; 5] = [b',', b';', b'\t', b'|', b' '];
const MOST_LINES: usize = 1000;
const MOST_LINE_BYTES: u64 = 16 << 20;
/// The most rows of units or types under a header.
const MOST_LABELS: usize = 2;

pub struct Head {
    pub separator: u8,
    /// The header, if there is one, and then the rows of units or types under it.
    pub headings: Vec<Vec<String>>,
    /// The first row of data.
    pub first: Vec<String>,
    /// How many lines come before the data, and the text that was read past them.
    pub lines: usize,
    pub rest: String,
}

pub fn dialect(separator: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator);
    builder
}

/// Whether it is a comment, or the fence of a block of Markdown.
pub fn is_comment(text: &str) -> bool {
    let first_cell = text.split(SEPARATORS.map(char::from)).next().unwrap_or_default();
    text.starts_with("```") || (text.starts_with('#') && !looks_numeric(first_cell))
}

/// Whether it is the line that starts a new episode.
pub fn is_reset(line: &[u8]) -> bool {
    line.trim_ascii().eq_ignore_ascii_case(b"reset")
}

/// A line's cells, without empty ones at the end. NumPy writes its header as a comment, and people
/// put `columns: ` before it.
pub fn split(line: &str, separator: u8) -> Vec<String> {
    let line = match line.trim_start_matches('#') {
        _ if !is_comment(line) => line,
        text => text
            .split_once(": ")
            .filter(|(word, _)| word.trim().chars().all(char::is_alphabetic))
            .map_or(text, |it| it.1),
    };
    let mut reader =
        dialect(separator).buffer_capacity(line.len() + 1).from_reader(line.as_bytes());
    let record = reader.records().next().and_then(Result::ok).unwrap_or_default();
    let cells = record.iter().map(str::trim).filter(|cell| separator != b' ' || !cell.is_empty());
    let mut cells: Vec<String> = cells.map(Into::into).collect();
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    cells
}

/// The line's cells, if some separator gives each of the policy's names.
pub fn as_header(line: &str, names: &[&str]) -> Option<Vec<String>> {
    let mut splits = SEPARATORS.into_iter().map(|separator| split(line, separator));
    splits.find(|cells| numbers(cells) < cells.len() && order_by_name(cells, names).is_some())
}

fn numbers(cells: &[String]) -> usize {
    cells.iter().filter(|cell| looks_numeric(cell)).count()
}

/// The separator that splits `row` into as many cells as its header has, or else the most numbers.
fn separator_of(row: &str, width: Option<usize>) -> u8 {
    let fit = |&separator: &u8| {
        let cells = split(row, separator);
        (Some(cells.len()) == width, 3 * numbers(&cells) as isize - cells.len() as isize)
    };
    SEPARATORS.into_iter().rev().max_by_key(fit).unwrap_or(b',')
}

/// Whether they are 0, 1, 2 and so on, as pandas writes for want of names.
pub fn counts_up(cells: &[String]) -> bool {
    cells.iter().enumerate().all(|(index, cell)| *cell == index.to_string())
}

/// The next line, and those that a quoted cell runs on into, as a spreadsheet's wrapped heading does.
fn read_line(text: &mut impl BufRead) -> Result<Option<String>> {
    let (mut bytes, mut text, mut is_quoted) = (Vec::new(), text.take(MOST_LINE_BYTES), false);
    while let start = bytes.len()
        && text.read_until(b'\n', &mut bytes)? > 0
    {
        for at in (start..bytes.len()).filter(|&at| bytes[at] == b'"') {
            is_quoted = !is_quoted && (at == 0 || b",;\t|\"".contains(&bytes[at - 1]));
        }
        if !is_quoted {
            break;
        }
    }
    if bytes.contains(&0) {
        return Err(refusal!("it is not text")).hint("save it as CSV, in UTF-8");
    }
    Ok((!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).into_owned()))
}

impl Head {
    /// Reads no further than the first whole row of numbers.
    pub fn read(text: &mut impl BufRead, names: &[&str]) -> Result<Self> {
        let (mut lines, mut named, mut separator) =
            (Vec::new(), None::<(usize, Vec<String>)>, None);
        // Above an index, pandas leaves an empty cell.
        let is_numbering = |it: &[String]| it.len() > 1 && it[0].is_empty() && counts_up(&it[1..]);
        while lines.len() < MOST_LINES {
            let Some(line) = read_line(text)? else { break };
            lines.push(line);
            let line = lines[lines.len() - 1].trim_end();
            // A comment may only mention the names, so a later line that has them is the header.
            let may_be_header = named.is_none() || !is_comment(line);
            if let Some(cells) = may_be_header.then(|| as_header(line, names)).flatten() {
                (named, separator) = (Some((lines.len() - 1, cells)), None);
                continue;
            }
            let best = separator_of(line, named.as_ref().map(|(_, header)| header.len()));
            let cells = split(line, best);
            if cells.is_empty() || is_comment(line) || is_reset(line.as_bytes()) {
                continue;
            }
            separator = Some(best);
            let is_prose = line.starts_with(char::is_alphabetic) && !looks_numeric(&cells[0]);
            let least = if named.is_some() { 1 } else { names.len().max(cells.len() / 2) };
            if numbers(&cells) >= least && !is_numbering(&cells) && (named.is_some() || !is_prose) {
                break;
            }
        }
        let separator = separator.unwrap_or(b',');
        let below = named.as_ref().map_or(0, |(at, _)| at + 1);
        let rows = (below..lines.len()).map(|at| (at, split(lines[at].trim_end(), separator)));
        let rows: Vec<_> = rows
            .filter(|(at, cells)| !cells.is_empty() && !is_reset(lines[*at].as_bytes()))
            .collect();
        let plain = || rows.iter().filter(|(at, _)| !is_comment(&lines[*at]));
        // Any number makes a row data, so that a bad one is not passed over. A title has too few cells.
        let is_data = |(_, cells): &&(usize, Vec<String>)| {
            let is_row =
                cells.len() >= names.len() || (cells.len() > 1 && looks_numeric(&cells[0]));
            numbers(cells) > 0 && (named.is_some() || (is_row && !is_numbering(cells)))
        };
        let data = match named {
            Some(_) => plain().take(MOST_LABELS + 1).find(is_data).or(plain().next()),
            None => plain().find(is_data),
        };
        let Some((start, first)) = data else {
            let is_empty = named.is_some() && rows.is_empty();
            let headings = Vec::from_iter(named.map(|(_, header)| header).filter(|_| is_empty));
            let head =
                Self { separator, headings, first: Vec::new(), lines: 0, rest: String::new() };
            return is_empty.then_some(head).ok_or_else(|| refusal!("it has no rows of numbers"));
        };

        // Another header is as wide as the data, whatever its separator. Numbers in it say more than
        // its place does.
        let others = (0..*start).rev().filter_map(|at| {
            let mut splits = [separator]
                .into_iter()
                .chain(SEPARATORS)
                .map(|it| (it, split(lines[at].trim_end(), it)));
            let fits = |(it, cells): &(u8, Vec<String>)| {
                let has_one_of_ours = cells.iter().any(|cell| names.contains(&cell.as_str()));
                let is_wide = cells.len() == first.len()
                    || (cells.len() > first.len() && (*it != b' ' || has_one_of_ours));
                is_wide && (*it == separator || numbers(cells) == 0)
            };
            Some((at, splits.find(fits)?.1))
        });
        let header = named.or_else(|| others.min_by_key(|(_, it)| numbered_order(it).is_none()));
        let headings = header.into_iter().flat_map(|(top, header)| {
            let (width, lines) = (header.len(), &lines);
            let labels = rows.iter().filter(move |(at, cells)| {
                (top + 1..*start).contains(at)
                    && (!is_comment(&lines[*at]) || (*at == top + 1 && cells.len() == width))
            });
            std::iter::once(header).chain(labels.map(|(_, cells)| cells.clone()))
        });
        Ok(Self {
            separator,
            headings: headings.collect(),
            first: first.clone(),
            lines: lines[..*start].concat().matches('\n').count(),
            rest: lines[*start..].concat(),
        })
    }
}
