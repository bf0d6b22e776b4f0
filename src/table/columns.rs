//! Which column holds which observation.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use haltere_runtime::Channel;

use super::head::{is_comment, unmarked};
use super::number::looks_numeric;
use crate::failure::hinted;

pub struct Columns {
    /// Empty if there is none.
    pub header: Vec<String>,
    /// The position and name of each value of a row.
    pub wanted: Vec<(usize, String)>,
    /// Columns that must stay empty, since that alone tells them from the wanted ones.
    pub gaps: Vec<usize>,
    /// The most cells that a row may have.
    pub width: usize,
    /// The fewest.
    pub least_width: usize,
}

/// A name, and the unit in brackets after it, which may be empty.
fn split_unit(name: &str) -> (&str, &str) {
    let is_unit = |letter: char| letter.is_alphabetic() || letter == '°';
    name.split_at(
        name.find(['(', '[']).filter(|&at| name[at..].contains(is_unit)).unwrap_or(name.len()),
    )
}

fn letters(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A name without its letter case, punctuation or unit.
fn simplified(name: &str) -> String {
    letters(split_unit(name).0)
}

/// Where each name is in `header`: exactly, or else simplified. A name found twice is not found.
pub fn positions(header: &[String], names: &[&str]) -> Vec<Option<usize>> {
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
pub fn numbered_order(header: &[String], columns: &[usize]) -> Option<Vec<usize>> {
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

/// The order of columns that all add the same to the policy's names, as in `obs.y, obs.x`.
fn affixed_order(header: &[String], names: &[&str]) -> Option<Vec<usize>> {
    let first = simplified(names.first()?);
    header.iter().find_map(|cell| {
        let cell = simplified(cell);
        let (before, after) = cell.split_once(&first)?;
        let affixed: Vec<_> =
            names.iter().map(|name| format!("{before}{}{after}", simplified(name))).collect();
        positions(header, &Vec::from_iter(affixed.iter().map(String::as_str))).into_iter().collect()
    })
}

impl Columns {
    /// `data` is the first rows under `header`.
    pub fn find(header: Vec<String>, data: &[Vec<String>], names: &[&str]) -> Result<Self> {
        let data: Vec<_> = data.iter().filter(|row| !is_comment(&row[0])).collect();
        let filled = |at: usize| {
            data.iter().filter_map(move |row| row.get(at)).filter(|cell| !cell.is_empty())
        };
        let (order, gaps) = if header.is_empty() {
            let widest = data.iter().map(|row| row.len()).max().unwrap_or(0);
            let (used, gaps): (Vec<_>, _) =
                (0..widest).partition(|&at| filled(at).next().is_some());
            if used.len() == names.len() {
                (used, gaps)
            } else {
                ((0..names.len()).collect(), vec![])
            }
        } else {
            (Self::order(&header, names)?, Vec::new())
        };
        let needed = order.iter().max().map_or(0, |last| last + 1);
        // A row may leave off remarks at its end. Short of a number, it may have lost any of them.
        let is_remark = |&at: &usize| {
            filled(at).next().is_some() && !filled(at).any(|cell| looks_numeric(cell))
        };
        let width = header.len().max(needed);
        let least_width = width - (needed..width).rev().take_while(is_remark).count();
        let name = |at: usize, ours: &str| header.get(at).map_or(ours, String::as_str).into();
        let wanted = order.iter().zip(names).map(|(&at, ours)| (at, name(at, ours))).collect();
        Ok(Self { header, wanted, gaps, width, least_width })
    }

    /// Refuses degrees for radians, and the reverse. Other units have too many spellings to refuse.
    pub fn check_units<'a>(&self, channels: impl Iterator<Item = Channel<'a>>) -> Result<()> {
        let in_degrees = |unit: &str| unit.contains('°') || letters(unit).starts_with("deg");
        let in_radians = |unit: &str| letters(unit).starts_with("rad");
        for ((_, column), Channel { name, unit: ours, .. }) in self.wanted.iter().zip(channels) {
            let theirs = split_unit(column).1;
            let difference = format!("its column {column:?} is for {name}, which is in {ours}");
            if (in_degrees(theirs) && in_radians(ours)) || (in_radians(theirs) && in_degrees(ours))
            {
                return Err(hinted(anyhow!(difference), format!("convert that column to {ours}")));
            }
            if column != name
                && !theirs.is_empty()
                && !ours.is_empty()
                && letters(theirs) != letters(ours)
            {
                note!("{difference}; nothing is converted");
            }
        }
        Ok(())
    }

    /// Whether a row names the wanted columns again, but in other places.
    pub fn are_moved_by(&self, row: &[String]) -> bool {
        let (places, names): (Vec<_>, Vec<_>) =
            self.wanted.iter().map(|(at, name)| (*at, name.as_str())).unzip();
        let found: Option<Vec<_>> =
            positions(unmarked(row, self.width), &names).into_iter().collect();
        row.len() <= self.width + 1 && found.is_some_and(|found| found != places && found.len() > 1)
    }

    fn order(header: &[String], names: &[&str]) -> Result<Vec<usize>> {
        let found = positions(header, names);
        if let Some(order) = found.iter().copied().collect() {
            return Ok(order);
        }
        // A spare column with no name is a row index or a gap.
        let is_spare =
            |at: &usize| header[*at].is_empty() && (*at == 0 || header.len() > names.len());
        let columns: Vec<usize> = (0..header.len()).filter(|at| !is_spare(at)).collect();
        let affixed =
            (columns.len() == names.len()).then(|| affixed_order(header, names)).flatten();
        let stated = affixed.or_else(|| numbered_order(header, &columns));
        let order = stated.clone().unwrap_or(columns);
        let agrees = found.iter().zip(&order).all(|(found, at)| found.is_none_or(|it| it == *at));
        if order.len() == names.len() && agrees {
            if stated.is_none() && names.len() > 1 {
                note!(
                    "the header has other names, so columns are taken in order as {}",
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
}

/// The names, as a header would have them.
pub fn listed(names: &[&str]) -> String {
    const SHOWN: usize = 20;
    let more = if names.len() > SHOWN { ", ... (see `haltere inspect`)" } else { "" };
    format!("{}{more}", names[..names.len().min(SHOWN)].join(","))
}
