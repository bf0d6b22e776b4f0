//! Branches, loops and lists of tensors. All are unrolled: the device runs straight through.

use super::Lowering::{General, One};
use super::call::{resolve_axis, size, sizes};
use super::shape::{cut, even_pieces};
use super::{Call, Entry, Family, Value};
use crate::ir::{DataType, Problem, Result, Tensor, invalid};

pub(super) const OPERATORS: Family = &[
    ("ConcatFromSequence", One(join_sequence)),
    ("If", General(branch)),
    ("Loop", General(repeat)),
    ("SequenceAt", One(|c| Ok(sequence(c)?[position(c, 1, 0)?].clone()))),
    ("SequenceConstruct", General(|c| as_sequence(c.all()?))),
    ("SequenceEmpty", General(|_| as_sequence(Vec::new()))),
    ("SequenceInsert", General(insert)),
    ("SequenceLength", One(|c| c.ir.full(sequence(c)?.len() as f64, &[], DataType::Int64))),
    ("SplitToSequence", General(split)),
];

fn sequence<'a>(c: &'a Call) -> Result<&'a [Tensor]> {
    let Some(Some(Value::Sequence(items))) = c.inputs.first() else {
        invalid!("it takes a sequence")
    };
    Ok(items)
}

fn as_sequence(items: Vec<Tensor>) -> Result<Vec<Entry>> {
    crate::limits::SEQUENCE.check(items.len())?;
    Ok(vec![Value::Sequence(items.into()).into()])
}

/// The place in the sequence that an input names, which may lie `past` its last item.
fn position(c: &Call, input: usize, past: usize) -> Result<usize> {
    let (index, len) = (c.known_number(input)? as i64, sequence(c)?.len());
    resolve_axis(index, if index < 0 { len } else { len + past })
}

fn insert(c: &Call) -> Result<Vec<Entry>> {
    let mut items = sequence(c)?.to_vec();
    items
        .insert(c.optional(2).map_or(Ok(items.len()), |_| position(c, 2, 1))?, c.input(1)?.clone());
    as_sequence(items)
}

fn join_sequence(c: &Call) -> Result<Tensor> {
    let items = sequence(c)?;
    let rank = items.first().map_or(0, Tensor::rank);
    match c.flag("new_axis") {
        true => c.ir.stack(items, resolve_axis(c.int("axis", 0), rank + 1)?),
        false => c.ir.concat(items, resolve_axis(c.int("axis", 0), rank)?),
    }
}

fn split(c: &Call) -> Result<Vec<Entry>> {
    let (x, axis) = (c.x()?, c.axis(0)?);
    let every = |each: usize| even_pieces(x.shape[axis], each, x.shape[axis].div_ceil(each.max(1)));
    let lengths = match c.optional(1) {
        None => every(1),
        Some(each) if each.rank() == 0 => every(size(c.known_number(1)? as i64)?),
        Some(_) => sizes(&c.known_ints(1)?)?,
    };
    let drops_axis = c.optional(1).is_none() && c.int("keepdims", 1) == 0;
    let pieces = cut(x, axis, &lengths)?.into_iter();
    as_sequence(pieces.map(|piece| if drops_axis { piece.at(axis, 0) } else { piece }).collect())
}

/// Makes one entry of several, and passes on the first failure or draw among them.
fn combine(entries: &[Entry], make: impl Fn(&[Tensor]) -> Result<Tensor>) -> Result<Entry> {
    if let Some(failed) = entries.iter().find(|entry| entry.value.is_err()) {
        return Ok(failed.clone());
    }
    let Some(tensors) =
        entries.iter().map(|entry| entry.tensor().cloned()).collect::<Option<Vec<_>>>()
    else {
        return Err(Problem::Dynamic("the length of a sequence depends on the observation".into()));
    };
    let sampled_by = entries.iter().find_map(|entry| entry.sampled_by.clone());
    Ok(Entry { sampled_by, ..make(&tensors)?.into() })
}

/// Takes the branch that is known to run. Otherwise the device runs both, and selects.
fn branch(c: &Call) -> Result<Vec<Entry>> {
    let run = |name| c.scope.enter(c.graph(name)?, Vec::new());
    let condition = c.ir.reshape(c.x()?, &[])?;
    if let Some(known) = c.ir.uniform(&condition) {
        return run(if known != 0.0 { "then_branch" } else { "else_branch" });
    }
    let select = |pair: &[Tensor]| match pair[0].shape == pair[1].shape {
        true => c.ir.select(&condition, &pair[0], &pair[1]),
        false => Err(Problem::Dynamic("the size of its result depends on the observation".into())),
    };
    let pairs = run("then_branch")?.into_iter().zip(run("else_branch")?);
    pairs.map(|(a, b)| combine(&[a, b], select)).collect()
}

fn repeat(c: &Call) -> Result<Vec<Entry>> {
    let (ir, body) = (c.ir, c.graph("body")?);
    let known = |tensor: Option<&Tensor>| {
        let unknown = || Problem::Dynamic("how often it repeats depends on the observation".into());
        tensor.and_then(|tensor| ir.uniform(tensor)).ok_or_else(unknown)
    };
    let turns = c.optional(0).map_or(Ok(f64::INFINITY), |count| known(Some(count)))?;
    let mut going = c.optional(1).map_or(Ok(1.0), |condition| known(Some(condition)))?;
    let mut carried: Vec<Entry> =
        c.inputs.iter().skip(2).flatten().cloned().map(Into::into).collect();
    let Some(scanned) = body.output.len().checked_sub(1 + carried.len()) else {
        invalid!("its body has too few outputs")
    };
    let mut scans = vec![Vec::new(); scanned];
    let mut turn = 0.0;
    while turn < turns && going != 0.0 {
        let counters = [ir.full(turn, &[], DataType::Int64)?, ir.full(1.0, &[], DataType::Bool)?];
        let count = carried.len();
        let mut results =
            c.scope.enter(body, counters.map(Entry::from).into_iter().chain(carried).collect())?;
        scans
            .iter_mut()
            .zip(results.split_off(1 + count))
            .for_each(|(scan, entry)| scan.push(entry));
        carried = results.split_off(1);
        if results[0].value.is_err() {
            return Ok(vec![results.remove(0); c.node.output.len()]);
        }
        if c.optional(1).is_some() {
            going = known(results[0].tensor().filter(|_| !results[0].is_sampled()))?;
        }
        turn += 1.0;
    }
    let stacked = scans.iter().map(|scan| combine(scan, |items| ir.stack(items, 0)));
    carried.into_iter().map(Ok).chain(stacked).collect()
}
