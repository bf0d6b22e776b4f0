//! What must cost nothing on the device.

use haltere_backend::Runner;
use haltere_backend::cost::{Cpu, estimate};
use haltere_compiler::{Options, compile};

use crate::cases::in_project;
use crate::graph::{Graph, step};

fn case(name: &str) -> Runner {
    let path = in_project("tests/cases").join(name).join("policy.onnx");
    Runner::new(&compile(&path, &Options::default()).unwrap().image).unwrap()
}

fn operations(runner: &Runner) -> String {
    let mut layers = estimate(runner.image(), Cpu::M4).layers;
    layers.pop();
    layers.iter().map(|layer| layer.operation.replace(" f32", "")).collect::<Vec<_>>().join("; ")
}

#[test]
fn the_critic_and_the_softmax_are_left_out() {
    let mut runner = case("sb3-ppo-cartpole");
    assert_eq!(
        operations(&runner),
        "dense 4→64; activation; dense 64→64; activation; dense 64→2; argmax"
    );
    assert!(runner.image().bytes().len() < 22_000, "the actor's weights alone take 18,440 bytes");
    step(&mut runner, &[0.1; 4]);
    assert_eq!(runner.preferences().len(), 2);
    assert_eq!(runner.with_policy(|policy| policy.hidden().len()), 64);
}

#[test]
fn layouts_need_no_copies() {
    for name in ["sb3-sac-pendulum", "conv1d-history", "skl2onnx-matmul-add", "layernorm-residual"]
    {
        let operations = operations(&case(name));
        assert!(!operations.contains("move"), "{name}: {operations}");
    }
}

#[test]
fn what_follows_a_layer_is_fused_and_what_precedes_it_is_not() {
    let nodes = "centred = Sub x mean
        product = MatMul centred w
        biased = Add product b
        normal = BatchNormalization biased b b b variance
        gate = Sigmoid normal
        swish = Mul gate normal
        both = MatMul swish head
        y deviation = Split both axis=1";
    let graph =
        Graph::new(nodes, "y").input("x", &[1, 3]).weights("mean", &[3]).weights("w", &[3, 4]);
    let graph =
        graph.weights("b", &[4]).constant("variance", &[4], &[2.0; 4]).weights("head", &[4, 6]);
    assert_eq!(operations(&graph.runner("")), "rescale; dense 3→4; activation; dense 4→3");
}
