//! Puts nodes after those that they read. ONNX demands that, but some converters do not see to it.

use std::collections::HashMap;

use tract_onnx::pb::GraphProto;

use super::names_read;

/// Leaves a sorted graph as it is. A cycle stays, and is refused later if the action needs it.
pub fn sort(graph: &mut GraphProto) {
    let nodes = graph.node.iter().enumerate();
    let mut makers: HashMap<_, _> = nodes
        .flat_map(|(index, node)| node.output.iter().map(move |name| (&**name, index)))
        .collect();
    makers.remove("");
    let (mut is_entered, mut order) = (vec![false; graph.node.len()], Vec::new());
    // Depth first, on a stack of its own, as a chain of nodes can be long.
    let mut pending: Vec<_> = (0..graph.node.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, is_ready)) = pending.pop() {
        if is_ready {
            order.push(index);
        } else if !std::mem::replace(&mut is_entered[index], true) {
            pending.push((index, true));
            let read =
                names_read(&graph.node[index]).into_iter().filter_map(|name| makers.get(name));
            pending.extend(read.map(|&maker| (maker, false)));
        }
    }
    graph.node = order.into_iter().map(|index| std::mem::take(&mut graph.node[index])).collect();
}
