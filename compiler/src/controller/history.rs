//! Past steps, stacked as the network reads them.

use crate::ir::{self, Ir, Tensor};
use crate::spec::{Each, Fill, History, Order, Term};
use crate::{Error, limits};

pub(super) struct Stack {
    /// How many steps it reaches over, the present one included.
    pub length: usize,
    /// How many numbers one of them has.
    pub step: usize,
    fill: Fill,
    layout: Layout,
}

enum Layout {
    /// Every step of each group of this width.
    Regular(Order, Vec<usize>),
    Listed(Vec<Term>),
}

impl Stack {
    /// For a network that reads `inputs` numbers.
    pub fn new(given: &History, inputs: usize) -> Result<Self, Error> {
        let (length, step, layout) = match (given.length.zip(given.order), &given.term[..]) {
            (Some((length, order)), []) => {
                if length == 0 || !inputs.is_multiple_of(length) {
                    return Err(Error::spec(
                        format!("the network's {inputs} inputs do not make {length} equal steps"),
                        "correct history.length, which counts the present step too",
                    ));
                }
                let step = inputs / length;
                (length, step, Layout::Regular(order, widths(&given.terms, step)?))
            }
            (None, terms @ [_, ..])
                if (given.length, given.order, &given.terms) == (None, None, &None) =>
            {
                let (length, step) = reach(terms, inputs)?;
                (length, step, Layout::Listed(terms.to_vec()))
            }
            _ => {
                return Err(Error::spec(
                    "[history] takes either length and order, or a list of [[history.term]]",
                    "give one of the two; docs/spec.md has examples",
                ));
            }
        };
        Ok(Self { length, step, fill: given.fill, layout })
    }

    pub fn build(
        &self,
        ir: &Ir,
        now: &Tensor,
        has_run: &Tensor,
        updates: &mut Vec<(Tensor, Tensor)>,
    ) -> ir::Result<Tensor> {
        ir.label("history");
        let (kept, mut steps) = (self.length - 1, now.unsqueeze(0));
        if kept > 0 {
            let stored = ir.state(&[kept, self.step])?;
            let past = match self.fill {
                Fill::Zeros => stored.clone(),
                Fill::First => ir.select(has_run, &stored, now)?,
            };
            let is_oldest_first = matches!(self.layout, Layout::Regular(Order::OldestFirst, _));
            steps = ir.concat(&if is_oldest_first { [past, steps] } else { [steps, past] }, 0)?;
            updates.push((stored, steps.narrow(0, is_oldest_first.into(), kept)));
        }
        let parts = match &self.layout {
            Layout::Regular(_, widths) => steps.split(1, widths.iter().copied()),
            Layout::Listed(terms) => {
                let rows =
                    terms.iter().flat_map(|term| term.steps.iter().map(move |&back| (term, back)));
                rows.map(|(term, back)| steps.at(0, back).narrow(0, term.start, term.width))
                    .collect()
            }
        };
        ir.concat(&parts.iter().map(|part| ir.flat(part)).collect::<ir::Result<Vec<_>>>()?, 0)
    }

    pub fn note(&self) -> String {
        let layout = match &self.layout {
            Layout::Listed(terms) => format!("in {} listed terms", terms.len()),
            Layout::Regular(order, widths) => {
                let order = if *order == Order::OldestFirst { "oldest" } else { "newest" };
                let terms = format!(", in terms of {widths:?}");
                format!("{order} first{}", if widths.len() > 1 { &terms } else { "" })
            }
        };
        let fill = if self.fill == Fill::Zeros { "zeros" } else { "the first step" };
        format!("history: {} steps, {layout}, filled with {fill} at a reset", self.length)
    }
}

fn widths(given: &Option<Each<usize>>, step: usize) -> Result<Vec<usize>, Error> {
    let widths = match given {
        None => vec![step],
        Some(Each::Same(width)) => vec![*width; step.checked_div(*width).unwrap_or(0)],
        Some(Each::List(widths)) => widths.clone(),
    };
    if widths.iter().fold(0, |sum: usize, &width| sum.saturating_add(width)) != step {
        let problem = format!("history.terms do not add up to {step}, the width of one step");
        return Err(Error::spec(
            problem,
            "list the width of each term, the previous action included",
        ));
    }
    Ok(widths)
}

/// How many steps the terms reach over, and how wide a step.
fn reach(terms: &[Term], inputs: usize) -> Result<(usize, usize), Error> {
    let sizes = terms.iter().map(|term| term.width.saturating_mul(term.steps.len()));
    let total = sizes.clone().fold(0, usize::saturating_add);
    if total != inputs || sizes.min() == Some(0) {
        return Err(Error::spec(
            format!("the history's terms make {total} numbers, and the network reads {inputs}"),
            "list every [[history.term]], the present step's too, each with a width and some steps",
        ));
    }
    let furthest = terms.iter().flat_map(|term| &term.steps).fold(0, |a, &b| b.max(a));
    let step = terms.iter().map(|term| term.start.saturating_add(term.width)).fold(0, usize::max);
    limits::elements(&[furthest.saturating_add(1), step])?;
    Ok((furthest + 1, step))
}
