//! The tensors that a user names as the action: outputs, inner tensors, and slices of either.

use std::ops::Range;

use super::names;
use crate::Error;
use crate::onnx::{Model, Port};

/// An output by its place in the graph, and which of its numbers count if not all do.
#[derive(Clone, Debug)]
pub struct Pick {
    pub output: usize,
    pub slice: Option<Range<usize>>,
}

impl Pick {
    pub fn whole(output: usize) -> Self {
        Self { output, slice: None }
    }

    /// Its numbers among the `len` that the output has for one observation.
    pub fn range(&self, len: usize) -> Range<usize> {
        self.slice.clone().unwrap_or(0..len)
    }

    /// As the user writes it.
    pub fn text(&self, model: &Model) -> String {
        let slice = self.slice.iter().map(|it| format!("[{}:{}]", it.start, it.end));
        model.outputs[self.output].name.clone() + &slice.collect::<String>()
    }
}

/// The names in `text`, each with any slice after it. A tensor's own name may look like either.
fn parse<'t>(model: &Model, text: &'t str) -> Vec<(&'t str, Option<Range<usize>>)> {
    let exists =
        |name: &str| model.graph.node.iter().flat_map(|it| &it.output).any(|it| it == name);
    let sliced = |part: &'t str| {
        let (name, slice) = part.strip_suffix(']').filter(|_| !exists(part))?.rsplit_once('[')?;
        let (start, end) = slice.split_once(':')?;
        let start = if start.trim().is_empty() { 0 } else { start.trim().parse().ok()? };
        Some((name.trim_end(), Some(start..end.trim().parse().ok()?)))
    };
    let parts = if exists(text) { vec![text] } else { text.split(',').map(str::trim).collect() };
    parts.into_iter().map(|part| sliced(part).unwrap_or((part, None))).collect()
}

/// Makes an output of each inner tensor that `text` names.
pub fn expose(model: &mut Model, text: &str) {
    for (name, _) in parse(model, text) {
        let is_computed =
            model.graph.node.iter().any(|node| node.output.iter().any(|it| it == name));
        if is_computed && !name.is_empty() && model.outputs.iter().all(|port| port.name != name) {
            model.outputs.push(Port::undeclared(name));
        }
    }
}

pub fn named(model: &Model, text: &str) -> Result<Vec<Pick>, Error> {
    let pick =
        |(name, slice)| Ok(Pick { output: names::find(&model.outputs, "output", name)?, slice });
    parse(model, text).into_iter().map(pick).collect()
}
