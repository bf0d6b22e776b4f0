//! Which column holds which observation, and in what unit.

use std::collections::HashMap;

use haltere_runtime::Channel;

use crate::{Context, Result};

/// How a file's columns meet a policy's observations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Matching {
    /// By the header. If the policy states names, one with other names or units is refused.
    #[default]
    ByName,
    /// In the order that they come, whatever the header says.
    ByPosition,
}

/// Under a header, these are types and no units.
const TYPES: [&str; 10] =
    ["float", "double", "dbl", "int", "integer", "f", "number", "numeric", "real", "bool"];
/// Other spellings of a unit, longest first.
const SPELLINGS: [(&[&str], &str); 7] = [
    (&["radians", "radian"], "rad"),
    (&["degrees", "degree", "°"], "deg"),
    (&["seconds", "second", "sec"], "s"),
    (&["metres", "meters", "metre", "meter"], "m"),
    (&[" per "], "/"),
    (&[" s^-1", " s-1", " s⁻¹", "·s⁻¹"], "/s"),
    (&["²"], "2"),
];

/// A name, and the unit in brackets after it, which may be empty.
fn split_unit(name: &str) -> (&str, &str) {
    let is_unit = |letter: char| letter.is_alphabetic() || letter == '°';
    let start = name.find(['(', '[']).filter(|&at| name[at..].contains(is_unit));
    name.split_at(start.unwrap_or(name.len()))
}

/// A name without its letter case, punctuation or unit.
fn simplified(name: &str) -> String {
    split_unit(name).0.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")
}

/// Where each name is in `header`: exactly, or else simplified. A name found twice is not found.
fn positions(header: &[String], names: &[impl AsRef<str>]) -> Vec<Option<usize>> {
    fn index(texts: &[impl AsRef<str>], key: fn(&str) -> String) -> HashMap<String, Option<usize>> {
        let mut found = HashMap::new();
        for (position, text) in texts.iter().enumerate() {
            found.entry(key(text.as_ref())).and_modify(|it| *it = None).or_insert(Some(position));
        }
        found
    }
    let exact = index(header, |name| name.trim_start_matches('\'').into());
    let (loose, ours) = (index(header, simplified), index(names, simplified));
    let find = |name: &str| {
        let key = simplified(name);
        exact.get(name).copied().or_else(|| Some(ours[&key].and(*loose.get(&key)?)))?
    };
    names.iter().map(|name| find(name.as_ref())).collect()
}

/// The column of each name, if `header` has them all. One of nothing else may add the same to each,
/// as in `obs.y, obs.x`.
pub fn order_by_name(header: &[String], names: &[&str]) -> Option<Vec<usize>> {
    let affixed = |cell: &String| {
        let cell = simplified(cell);
        let (before, after) = cell.split_once(&simplified(names.first()?))?;
        let affixed = names.iter().map(|name| format!("{before}{}{after}", simplified(name)));
        positions(header, &Vec::from_iter(affixed)).into_iter().collect()
    };
    let may_be_affixed = names.len() > 1 && filled(header).len() == names.len();
    let plain = (header.len() >= names.len()).then(|| positions(header, names))?;
    plain
        .into_iter()
        .collect::<Option<_>>()
        .or_else(|| header.iter().filter(|_| may_be_affixed).find_map(affixed))
}

/// The order of columns that are one word and a number, as in `obs_2, obs_0, obs_1`.
pub fn numbered_order(header: &[String]) -> Option<Vec<usize>> {
    let split = |position: usize| {
        let name = simplified(&header[position]);
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((stem.to_owned(), name[stem.len()..].parse::<usize>().ok()?, position))
    };
    let mut parts: Vec<_> = filled(header).into_iter().map(split).collect::<Option<_>>()?;
    parts.sort();
    let run = parts.windows(2).all(|pair| pair[0].0 == pair[1].0 && pair[0].1 + 1 == pair[1].1);
    run.then(|| parts.into_iter().map(|(.., position)| position).collect())
}

/// The places of the cells that are not empty.
pub fn filled(cells: &[String]) -> Vec<usize> {
    (0..cells.len()).filter(|&at| !cells[at].is_empty()).collect()
}

/// The column of each of `names` under `header`. `are_stated` unless the compiler made them up.
pub fn order(
    header: &[String],
    names: &[&str],
    are_stated: bool,
    matching: Matching,
) -> Result<Vec<usize>> {
    let by_name = matching == Matching::ByName;
    if let Some(order) = order_by_name(header, names).filter(|_| by_name) {
        return Ok(order);
    }
    let numbered = numbered_order(header).filter(|_| by_name);
    let (found, order) = (positions(header, names), numbered.clone().unwrap_or(filled(header)));
    let agrees = found.iter().zip(&order).all(|(found, at)| found.is_none_or(|it| it == *at));
    let hint = format!("the policy's observations are {}", listed(names));
    let missing = names.iter().zip(&found).find(|(_, found)| found.is_none()).map(|(name, _)| name);
    match missing.filter(|_| by_name && (!agrees || (are_stated && numbered.is_none()))) {
        Some(name) => Err(refusal!("its header needs exactly one column named {name:?}"))
            .hint(format!("{hint}; if the columns are in that order, pass --by-position")),
        None if order.len() == names.len() => Ok(order),
        None => Err(refusal!(
            "its header has {} columns, where {} are expected",
            order.len(),
            names.len()
        ))
        .hint(hint),
    }
}

/// Refuses a column whose heading, or a row under that, gives another unit than its channel's.
pub fn check_unit(headings: &[Vec<String>], column: usize, channel: &Channel) -> Result<()> {
    let spelled = |unit: &str| {
        let respell = |unit: String, (others, ours): &(&[&str], &str)| {
            others.iter().fold(unit, |unit, other| unit.replace(other, ours))
        };
        let unit = SPELLINGS.iter().fold(unit.to_lowercase(), respell);
        unit.replace(|letter: char| !letter.is_alphanumeric() && letter != '/', "")
    };
    let Channel { name, unit: ours, .. } = *channel;
    let mut cells = headings.iter().filter_map(|row| row.get(column).map(String::as_str));
    let bracketed = cells.next().filter(|heading| *heading != name).map(|it| split_unit(it).1);
    let is_other = |theirs: &&str| {
        let theirs = spelled(theirs);
        let is_type = TYPES.contains(&theirs.trim_end_matches(|it: char| it.is_ascii_digit()));
        !theirs.is_empty() && !is_type && !ours.is_empty() && theirs != spelled(ours)
    };
    match bracketed.into_iter().chain(cells).find(is_other) {
        Some(theirs) => Err(refusal!(
            "its column for {name} is in {theirs}, and the policy reads {ours}"
        ))
        .hint(format!("convert that column to {ours}, or if they are the same, write it so")),
        None => Ok(()),
    }
}

/// The names, as a header would have them.
pub fn listed(names: &[&str]) -> String {
    const SHOWN: usize = 20;
    let more = if names.len() > SHOWN { ", ... (see `haltere inspect`)" } else { "" };
    format!("{}{more}", names[..names.len().min(SHOWN)].join(","))
}
