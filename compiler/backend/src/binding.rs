//! Which of a task's observations each of a policy's is, where the task has keys and no order.

use std::collections::HashMap;

use haltere_runtime::Channel;

/// Neighbouring observations under one name: a key of a `Dict` space, or an input of a graph.
#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
pub struct Part {
    /// The key, or the input's name.
    pub name: String,
    /// How many numbers it has.
    pub len: usize,
}

/// A graph's inputs cannot be told from a task's keys.
#[derive(Debug, thiserror::Error)]
#[error("the graph's inputs are {}, and do not match the task's keys, {}", list(.inputs), list(.keys))]
pub struct Unmatched {
    inputs: Vec<Part>,
    keys: Vec<Part>,
}

impl Unmatched {
    /// The way out.
    pub const HINT: &str = "name the inputs after the keys when you export, or list the task's \
        observations in the graph's order as observation.names in a --spec file";
}

fn list(parts: &[Part]) -> String {
    let each = parts.iter().map(|Part { name, len }| format!("{name:?} ({len})"));
    each.collect::<Vec<_>>().join(", ")
}

impl Part {
    /// The inputs behind names of the form `INPUT_INDEX`, which observations get by default.
    pub fn behind<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Self> {
        let mut parts = Vec::<Self>::new();
        for name in names.map(|name| name.rsplit_once('_').map_or(name, |(input, _)| input)) {
            match parts.last_mut().filter(|part| part.name == name) {
                Some(part) => part.len += 1,
                None => parts.push(Self { name: name.into(), len: 1 }),
            }
        }
        parts
    }

    /// Exporters put the argument's name before a key, and choose their own joints and case.
    fn words(&self) -> Vec<String> {
        let words = self.name.split(|letter: char| !letter.is_alphanumeric());
        words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    }
}

/// For each observation that a graph with these `inputs` reads, its index in the task.
///
/// `None` if either side is all one, so that only position can decide. Inputs that are no key, such
/// as a previous action, are passed over.
pub fn order_by_keys(inputs: &[Part], keys: &[Part]) -> Result<Option<Vec<usize>>, Unmatched> {
    if inputs.len() < 2 || keys.len() < 2 {
        return Ok(None);
    }
    let unmatched = || Unmatched { inputs: inputs.to_vec(), keys: keys.to_vec() };
    let (mut total, mut unused) = (0, HashMap::new());
    for key in keys {
        unused.insert(key.words(), total..total + key.len);
        total += key.len;
    }
    let known = unused.clone();
    let is_stacked = inputs.iter().map(|input| input.len).sum::<usize>() != total;
    let mut order = Vec::new();
    for input in inputs {
        let words = input.words();
        let mut endings = (0..words.len()).map(|skipped| &words[skipped..]);
        if let Some(key) = endings.find(|ending| known.contains_key(*ending)) {
            let span = unused.remove(key).filter(|span| is_stacked || span.len() == input.len);
            order.extend(span.ok_or_else(unmatched)?);
        }
    }
    if order.len() == total { Ok(Some(order)) } else { Err(unmatched()) }
}

/// The index in `task` of each of `names`, if they are its names in any order.
pub fn order_by_names<'a>(
    names: impl Iterator<Item = &'a str>,
    task: &[Channel],
) -> Option<Vec<usize>> {
    let mut unused: HashMap<_, _> = task.iter().map(|channel| channel.name).zip(0..).collect();
    let order = names.map(|name| unused.remove(name)).collect::<Option<_>>()?;
    unused.is_empty().then_some(order)
}
