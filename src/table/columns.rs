//! Which column holds which observation.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};

use super::number::looks_numeric;
use crate::failure::hinted;

pub struct Columns {
    /// The position and name of each value of a row.
    pub wanted: Vec<(usize, String)>,
    /// The most cells that a row may have.
    pub width: usize,
    /// The fewest.
    pub least_width: usize,
    header: Vec<String>,
}

/// Whether a row at the top of a file is the first of its data, and not a title or a header.
pub fn is_data(cells: &[String], names: &[&str]) -> bool {
    let numbers = cells.iter().filter(|cell| looks_numeric(cell)).count();
    // pandas writes an empty cell above its index, then column numbers for want of names.
    let numbered = cells[0].is_empty() && cells.len() > names.len() && counts_up(&cells[1..]);
    let mostly = cells.len() >= names.len() || 2 * numbers > cells.len();
    numbers > 0 && mostly && !numbered && !is_comment(cells) && !has_words(cells, names)
}

fn has_words(cells: &[String], names: &[&str]) -> bool {
    let mut words = cells.iter().filter(|cell| !looks_numeric(cell)).peekable();
    words.peek().is_some() && positions(cells, names).iter().all(Option::is_some)
}

fn is_comment(cells: &[String]) -> bool {
    (cells[0].starts_with('#') && !looks_numeric(&cells[0])) || cells[0].starts_with("```")
}

fn counts_up(cells: &[String]) -> bool {
    cells.iter().enumerate().all(|(index, cell)| *cell == index.to_string())
}

/// A name without its letter case, punctuation or a unit in brackets.
fn simplified(name: &str) -> String {
    let unit = name.find(['(', '[']).filter(|&at| name[at..].contains(char::is_alphabetic));
    let bare = unit.map_or(name, |at| &name[..at]);
    bare.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Where each name is in `header`: exactly, or else simplified. A name found twice is not found.
fn positions(header: &[String], names: &[&str]) -> Vec<Option<usize>> {
    fn index<T: AsRef<str>>(
        texts: &[T],
        key: fn(&str) -> String,
    ) -> HashMap<String, Option<usize>> {
        let mut found = HashMap::new();
        for (position, text) in texts.iter().enumerate() {
            found.entry(key(text.as_ref())).and_modify(|it| *it = None).or_insert(Some(position));
        }
        found
    }
    let exact = index(header, |name| name.trim_start_matches('\'').into());
    let (loose, ours) = (index(header, simplified), index(names, simplified));
    let find = |name: &&str| {
        let key = simplified(name);
        exact.get(*name).copied().or_else(|| Some(ours[&key].and(*loose.get(&key)?)))?
    };
    names.iter().map(find).collect()
}

/// The order of columns that are one word and a number, as in `obs_2, obs_0, obs_1`.
fn numbered_order(header: &[String], columns: &[usize]) -> Option<Vec<usize>> {
    let split = |&position: &usize| {
        let name = simplified(&header[position]);
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((stem.to_owned(), name[stem.len()..].parse::<usize>().ok()?, position))
    };
    let mut parts: Vec<_> = columns.iter().map(split).collect::<Option<_>>()?;
    parts.sort();
    let run = parts.windows(2).all(|pair| pair[0].0 == pair[1].0 && pair[0].1 + 1 == pair[1].1);
    run.then(|| parts.into_iter().map(|(.., position)| position).collect())
}

impl Columns {
    /// `preamble` is the rows above `first`, the first row of data.
    pub fn find(
        preamble: &[Vec<String>],
        first: Option<&[String]>,
        names: &[&str],
    ) -> Result<Self> {
        // NumPy writes its header as a comment, which a space may have split from the mark.
        let uncommented = |row: &Vec<String>| {
            row[usize::from(row[0] == "#" && first.is_some_and(|first| first.len() < row.len()))..]
                .to_vec()
        };
        let rows: Vec<_> = preamble.iter().map(uncommented).collect();
        let matches = |row: &&Vec<String>| positions(row, names).iter().flatten().count();
        let named = rows.iter().max_by_key(matches).filter(|row| matches(row) > 0);
        let width = first.map_or(names.len(), <[_]>::len);
        let header = named.or_else(|| rows.last().filter(|row| row.len() == width));

        let (order, header) = match (header, first) {
            (Some(header), _) => (Self::order(header, names)?, header.clone()),
            (None, None) => bail!("it has no rows of numbers"),
            (None, Some(first)) if names.len() > 2 && counts_up(first) => {
                let error = anyhow!("its first row, 0, 1, 2 and so on, may be a header or data");
                return Err(hinted(error, format!("start it with the header {}", listed(names))));
            }
            (None, Some(_)) => ((0..names.len()).collect(), Vec::new()),
        };
        let name =
            |position: usize, ours: &str| header.get(position).map_or(ours, String::as_str).into();
        Ok(Self {
            wanted: order.iter().zip(names).map(|(&at, ours)| (at, name(at, ours))).collect(),
            width: header.len().max(names.len()),
            least_width: order.iter().max().map_or(0, |last| last + 1),
            header,
        })
    }

    fn order(header: &[String], names: &[&str]) -> Result<Vec<usize>> {
        let found = positions(header, names);
        if let Some(order) = found.iter().copied().collect() {
            return Ok(order);
        }
        // A spare column with no name is a row index or a gap.
        let is_spare = |at: &usize| header[*at].is_empty() && header.len() > names.len();
        let columns: Vec<usize> = (0..header.len()).filter(|at| !is_spare(at)).collect();
        let numbered = numbered_order(header, &columns);
        let order = numbered.clone().unwrap_or(columns);
        let agrees = found.iter().zip(&order).all(|(found, at)| found.is_none_or(|it| it == *at));
        if order.len() == names.len() && agrees {
            if numbered.is_none() && names.len() > 1 {
                eprintln!(
                    "note: the header has other names, so columns are taken in order as {}",
                    listed(names)
                );
            }
            return Ok(order);
        }
        let missing = names.iter().zip(&found).find(|(_, found)| found.is_none());
        let error = match missing.filter(|_| found.iter().any(Option::is_some)) {
            Some((name, _)) => anyhow!(
                "its header has {} columns for the policy's {} observations, and needs exactly one named {name:?}",
                header.len(),
                names.len()
            ),
            None => anyhow!(
                "its header has {} columns, where {} are expected",
                order.len(),
                names.len()
            ),
        };
        Err(hinted(error, format!("the policy's observations are {}", listed(names))))
    }

    /// Whether a row among the data is a comment, or the header again.
    pub fn is_filler(&self, cells: &[String]) -> bool {
        is_comment(cells) || cells == self.header
    }
}

fn listed(names: &[&str]) -> String {
    const SHOWN: usize = 20;
    let more = if names.len() > SHOWN { ", ... (see `haltere inspect`)" } else { "" };
    format!("{}{more}", names[..names.len().min(SHOWN)].join(","))
}
