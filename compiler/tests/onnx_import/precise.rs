//! Tiny activations keep their digits where a later step magnifies them.

use crate::graph::{Graph, step};

#[test]
fn no_table_is_used_where_its_error_would_be_magnified() {
    let examples = [
        ("Sigmoid", "Log", -14.0),
        ("Softplus", "Log", -14.0),
        ("Sigmoid", "Reciprocal", 14f32.exp()),
    ];
    for (curve, then, want) in examples {
        let graph = Graph::new(&format!("tiny = {curve} x\ny = {then} tiny"), "y").input("x", &[1]);
        let got = step(&mut graph.runner(""), &[-14.0])[0];
        assert!((got / want - 1.0).abs() < 1e-5, "{then} of {curve} is {got}");
    }
}

#[test]
fn shares_of_tiny_activations_keep_their_precision() {
    // Far below zero both curves are exp(x), so their shares are a softmax.
    let want = [0.665_241, 0.244_728, 0.090_031];
    for curve in ["Softplus", "Sigmoid"] {
        for share in [
            "s = ReduceSum t\ny = Div t s",
            "s = ReduceSum t\nr = Reciprocal s\ny = Mul t r",
            "s = ReduceSum t\nr = Pow s minus\ny = Mul r t",
            "s = ReduceSum t\nr = Div minus s\nn = Neg r\ny = Mul t n",
            "y = LpNormalization t p=1",
            "u = LpNormalization t\ny = LpNormalization u p=1",
        ] {
            let graph = Graph::new(&format!("t = {curve} x\n{share}"), "y").input("x", &[1, 3]);
            let got =
                step(&mut graph.constant("minus", &[], &[-1.0]).runner(""), &[-20.0, -21.0, -22.0]);
            assert!(
                got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-5),
                "{curve} {share}: {got:?}"
            );
        }
    }
}

#[test]
fn a_mean_weighted_by_tiny_activations_keeps_its_precision() {
    let nodes = "t = Softplus x\nv = Transpose x\nm = MatMul t v\ns = ReduceSum t\ny = Div m s";
    let mut runner = Graph::new(nodes, "y").input("x", &[1, 3]).runner("");
    let got = step(&mut runner, &[-20.0, -21.0, -22.0])[0];
    assert!((got + 20.424_79).abs() < 1e-4, "{got}");
}
