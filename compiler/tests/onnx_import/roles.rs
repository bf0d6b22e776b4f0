//! Finding the action, the state and the batch.

use haltere_backend::Runner;
use haltere_compiler::Options;
use tract_onnx::pb::FunctionProto;

use crate::graph::{Graph, assert_refused, node, step};

/// Heads `a` and `b` of three outputs, and `v` of one, on a shared hidden layer `h`.
fn heads(more_nodes: &str, outputs: &str) -> Graph {
    let nodes = format!(
        "l = MatMul x w\nh = Relu l\na = MatMul h wa\nb = MatMul h wb\nv = MatMul h wv{more_nodes}"
    );
    let graph = Graph::new(&nodes, outputs).input("x", &[1, 2]).weights("w", &[2, 4]);
    graph.weights("wa", &[4, 3]).weights("wb", &[4, 3]).weights("wv", &[4, 1])
}

#[test]
fn the_action_is_found_by_structure_and_by_name() {
    let examples = [
        ("", "v a", "a"),
        ("\nmean = Tanh a\naction_var = Exp b", "action_var mean", "mean"),
        ("\npolicy_latent = Identity h", "policy_latent a", "a"),
        ("\naction_values = Identity b", "a action_values", "action_values"),
        ("\naction_prob = Identity b\nmu = Identity a", "action_prob mu", "mu"),
        ("\nu = MatMul h wv\nt = Tanh u\np = ReduceSum a", "p t v", "t"),
        ("\nc = ArgMax a axis=1", "a c", "c"),
        ("\nu = MatMul h wv\nt = Tanh u", "v t", "t"),
        ("\nn = RandomNormalLike a\ns = Add a n", "s a v", "a"),
        ("\nmu = Identity a\nlog_std = Identity b", "log_std mu", "mu"),
        ("\nactions = Identity b\nvalue = Lgamma v", "a actions value", "actions"),
    ];
    for (nodes, outputs, action) in examples {
        let notes = heads(nodes, outputs).compile("").unwrap().notes;
        assert!(
            notes[1].starts_with(&format!("action: output {action:?}")),
            "{outputs}: {notes:?}"
        );
    }
}

#[test]
fn a_lone_number_is_the_action_only_where_something_shows_it() {
    assert_refused(heads("\ntorque = Identity v", "torque a").compile(""), &["torque", "--output"]);
    assert_refused(heads("", "h v").compile(""), &["\"h\"", "\"v\"", "--output"]);
    assert_refused(heads("\nvalue = Identity v", "value").compile(""), &["--output"]);
    let nodes = "\nu = MatMul h wu\nsquare = Mul u u\np = ReduceMax square keepdims=0\nq = Expand p one\nz = Identity v";
    let with_log_probability = |outputs| {
        let mut graph = heads(nodes, outputs).weights("wu", &[4, 1]);
        let (name, data_type) = ("one".into(), 7);
        let one = tract_onnx::pb::TensorProto {
            name,
            data_type,
            dims: vec![1],
            int64_data: vec![1],
            ..Default::default()
        };
        graph.0.initializer.push(one);
        graph.compile("")
    };
    assert!(with_log_probability("u z q").unwrap().notes[1].starts_with("action: output \"u\""));
    assert_refused(with_log_probability("z u q"), &["--output"]);
}

#[test]
fn a_constant_is_no_action() {
    let graph = |outputs| heads("\naction = Neg wv", outputs);
    for (outputs, spec) in [("action", ""), ("a action", ""), ("a action", "output = 'action'")] {
        assert_refused(graph(outputs).compile(spec), &["\"action\" is a constant"]);
    }
}

#[test]
fn a_hidden_layer_of_an_inputs_size_is_no_state_by_that_alone() {
    let graph = |source| {
        let nodes = format!(
            "both = Add x scan\nl = MatMul {source} w\ncode = Tanh l\nall = Add x code\naction = MatMul all w"
        );
        Graph::new(&nodes, "action code")
            .input("x", &[1, 2])
            .input("scan", &[1, 2])
            .weights("w", &[2, 2])
    };
    assert_eq!(graph("scan").runner("").image().observations().len(), 4);
    assert_refused(graph("both").compile(""), &["\"scan\"", "\"code\"", "[state]"]);
    assert_eq!(graph("both").runner("state.scan = 'code'").image().observations().len(), 2);
}

#[test]
fn a_buffer_of_past_steps_is_a_state() {
    let nodes = "oldest kept = Split obs_history axis=0\nbuffer = Concat kept obs axis=0\naction = Sub obs oldest";
    let mut runner =
        Graph::new(nodes, "action buffer").input("obs", &[1]).input("obs_history", &[2]).runner("");
    assert_eq!([1.0, 2.0, 4.0, 8.0].map(|x| step(&mut runner, &[x])[0]), [1.0, 2.0, 3.0, 6.0]);
}

#[test]
fn a_recurrent_layer_that_would_remember_nothing_is_refused() {
    let graph = |steps| {
        let graph = Graph::new("all last = GRU x w r hidden_size=2\ny = MatMul last head", "y");
        graph
            .input("x", &[steps, 1, 2])
            .weights("w", &[1, 6, 2])
            .weights("r", &[1, 6, 2])
            .weights("head", &[2, 2])
    };
    assert_refused(graph(1).compile(""), &["GRU", "no memory", "[state]"]);
    assert!(graph(1).compile("[state]").is_ok() && graph(3).compile("").is_ok());
}

#[test]
fn unitys_hybrid_action_is_joined() {
    let nodes = "\nn = RandomNormalLike a
        continuous_actions = Add a n
        deterministic_continuous_actions = Identity a
        discrete_actions = Multinomial b
        deterministic_discrete_actions = ArgMax b axis=1";
    let outputs = "discrete_actions deterministic_discrete_actions continuous_actions deterministic_continuous_actions";
    let runner = heads(nodes, outputs).runner("");
    let choices: Vec<_> = runner.image().actions().map(|action| action.choices()).collect();
    assert_eq!(choices, [None, None, None, Some(3)]);
}

#[test]
fn a_true_ambiguity_lists_the_candidates() {
    let graph = heads("", "a b v");
    assert_refused(graph.compile(""), &["\"a\" [1, 3], \"b\" [1, 3]\n", "--output"]);
    let pick = |output| graph.compile_with(&Options { output: Some(output), ..Default::default() });
    assert_eq!(Runner::new(&pick("b,v").unwrap().image).unwrap().image().actions().len(), 4);
    assert_refused(pick("c"), &["no output named \"c\"", "\"v\""]);
}

#[test]
fn the_critic_never_stands_in_for_an_action_that_is_refused() {
    assert_refused(
        heads("\nn = RandomNormalLike a\ns = Add a n", "s v").compile(""),
        &["RandomNormalLike", "--deterministic"],
    );
    assert_refused(
        heads("\ns = Lgamma a", "s v").compile("output = 's'"),
        &["node \"s\"", "Lgamma"],
    );
    assert!(heads("\ns = Lgamma a", "s v").compile("").is_err());
}

#[test]
fn deterministic_takes_the_most_likely_action() {
    let examples: [(&str, &[f32]); 3] = [
        ("n = RandomNormalLike x\ne = Exp x\nd = Mul n e\ny = Add x d", &[0.25, 0.75]),
        ("y = Multinomial x", &[1.0]),
        ("u = RandomUniformLike x\nc = Less u x\ny = Cast c to=1", &[0.0, 1.0]),
    ];
    for (nodes, action) in examples {
        let graph = Graph::new(nodes, "y").input("x", &[1, 2]);
        assert_refused(graph.compile(""), &["samples its action"]);
        let compiled = graph.compile_with(&Options { deterministic: true, ..Default::default() });
        assert_eq!(
            step(&mut Runner::new(&compiled.unwrap().image).unwrap(), &[0.25, 0.75]),
            action
        );
    }
}

fn lstm(outputs: &str) -> Graph {
    let graph =
        Graph::new("all o1 o2 = LSTM i0 w r   i2 i1 hidden_size=2\no0 = MatMul o1 head", outputs);
    let graph = graph.input("i0", &[1, 1, 2]).input("i1", &[1, 1, 2]).input("i2", &[1, 1, 2]);
    graph.weights("w", &[1, 8, 2]).weights("r", &[1, 8, 2]).weights("head", &[2, 2])
}

#[test]
fn states_are_paired_by_structure_whatever_their_order() {
    let notes = lstm("o1 o2 o0").compile("").unwrap().notes.join("\n");
    assert!(notes.contains("action: output \"o0\""), "{notes}");
    assert!(notes.contains("input \"i2\" is the last step's output \"o1\""), "{notes}");
    assert!(notes.contains("input \"i1\" is the last step's output \"o2\""), "{notes}");
    assert_refused(lstm("o0").compile(""), &["\"i2\"", "[state]"]);
    assert_eq!(lstm("o0").runner("[state]").image().observations().len(), 6);
}

#[test]
fn an_observation_may_be_called_state() {
    let nodes = "linear = MatMul state w\ngate = Sigmoid linear\nnew_state = Mul gate h\ny = MatMul new_state w";
    let graph = Graph::new(nodes, "y new_state").input("state", &[1, 2]).input("h", &[1, 2]);
    assert_eq!(
        graph.weights("w", &[2, 2]).compile("").unwrap().notes[0],
        "observation: input \"state\""
    );
}

/// `out = x + carried`, and twice that as `value`.
fn running_sum(carried: &str, out: &str, outputs: &str) -> Graph {
    let nodes = format!("{out} = Add x {carried}\nvalue = Add {out} {out}");
    Graph::new(&nodes, outputs).input("x", &[1]).input(carried, &[1])
}

#[test]
fn an_action_that_is_its_own_next_state_must_be_stated() {
    let examples = [
        ("sum_in", "sum_out", "sum_out"),
        ("h", "action", "action"),
        ("memory", "y", "y"),
        ("h_in", "action", "action value"),
    ];
    for (carried, out, outputs) in examples {
        let graph = running_sum(carried, out, outputs);
        assert_refused(graph.compile(""), &[carried, out, "[state]"]);
        let mut runner = graph.runner(&format!("state.{carried} = '{out}'"));
        assert_eq!([1.0, 2.0, 4.0].map(|x| step(&mut runner, &[x])[0]), [1.0, 3.0, 7.0]);
        assert_eq!(step(&mut graph.runner("[state]"), &[1.0, 2.0]), [3.0]);
    }
    let nodes = "linear = Add i0 i1\nl = MatMul linear w\ngate = Sigmoid l\no = Mul gate i1";
    let gated = Graph::new(nodes, "o").input("i0", &[1, 2]).input("i1", &[1, 2]);
    assert_refused(gated.weights("w", &[2, 2]).compile(""), &["\"i1\"", "[state]"]);
    let mut fed_back = running_sum("u_prev", "u", "u").runner("previous_action.kind = 'raw'");
    assert_eq!([1.0, 2.0].map(|x| step(&mut fed_back, &[x])[0]), [1.0, 3.0]);
    let mut observed = running_sum("last_action", "action", "action").runner("");
    assert_eq!(step(&mut observed, &[1.0, 2.0]), [3.0]);
}

#[test]
fn the_critic_never_stands_in_for_an_action_that_is_a_state() {
    let graph = running_sum("h_in", "h_out", "h_out value");
    assert_refused(graph.compile(""), &["\"h_out\"", "--output"]);
    assert_refused(graph.compile("output = 'h_out'"), &["\"h_in\"", "[state]"]);
    let mut runner = graph.runner("output = 'h_out'\nstate.h_in = 'h_out'");
    assert_eq!([1.0, 2.0].map(|x| step(&mut runner, &[x])[0]), [1.0, 3.0]);
}

#[test]
fn a_state_that_sounds_like_an_action_never_displaces_another_output() {
    let with_targets = |state: &str| {
        let nodes = format!("{state} = Add x last\ntargets = Add {state} {state}");
        let graph = Graph::new(&nodes, &format!("targets {state}"));
        (graph.input("x", &[1]).input("last", &[1]), format!("state.last = '{state}'"))
    };
    for state in ["raw_action", "action_state_out"] {
        let (graph, spec) = with_targets(state);
        let mut runner = graph.runner(&spec);
        assert_eq!([1.0, 2.0].map(|x| step(&mut runner, &[x])[0]), [2.0, 6.0]);
    }
    let (graph, spec) = with_targets("action");
    assert_refused(graph.compile(&spec), &["\"action\"", "\"targets\"", "--output"]);
}

#[test]
fn state_is_cleared_by_a_reset_and_by_a_fault() {
    // The action is the old state, which the same step overwrites.
    let graph = Graph::new("y = Identity sum_in\nsum_out = Add sum_in x", "y sum_out");
    let mut runner = graph.input("x", &[1]).input("sum_in", &[1]).runner("");
    let three_steps = |runner: &mut Runner| [1.0, 2.0, 4.0].map(|x| step(runner, &[x])[0]);
    assert_eq!(three_steps(&mut runner), [0.0, 1.0, 3.0]);
    runner.reset();
    assert_eq!(three_steps(&mut runner), [0.0, 1.0, 3.0]);
    runner.step(&[f32::NAN], &mut [0.0]).unwrap_err();
    assert_eq!(three_steps(&mut runner), [0.0, 1.0, 3.0]);
}

#[test]
fn recurrent_ppo_needs_no_flag_for_resets() {
    let path = crate::cases::in_project("tests/cases/sb3-recurrentppo-lstm/policy.onnx");
    let [mut flagged, mut plain] =
        ["", "observation.names = ['cos', 'sin', 'speed']"].map(|spec| {
            let spec = haltere_compiler::Spec::from_toml(spec).unwrap();
            let compiled = haltere_compiler::compile(
                &path,
                &Options { spec: Some(&spec), ..Default::default() },
            );
            Runner::new(&compiled.unwrap().image).unwrap()
        });
    for (speed, starts) in [(0.5, 1.0), (-2.0, 0.0), (1.0, 1.0), (3.0, 0.0)] {
        if starts == 1.0 {
            plain.reset();
        }
        assert_eq!(
            step(&mut plain, &[0.6, 0.8, speed]),
            step(&mut flagged, &[0.6, 0.8, speed, starts])
        );
    }
}

#[test]
fn a_mask_is_no_state_though_an_output_has_its_shape() {
    let runner = heads("\nm = Mul a mask", "m v").input("mask", &[1, 3]).runner("");
    assert_eq!((runner.image().observations().len(), runner.image().state_len()), (5, 0));
}

#[test]
fn an_estimate_is_no_state_though_it_feeds_the_actor() {
    let nodes = "both = Concat x extra axis=1\nvelocity = MatMul both w\ny = MatMul velocity head";
    let graph = Graph::new(nodes, "y velocity").input("x", &[1, 2]).input("extra", &[1, 3]);
    let runner = graph.weights("w", &[5, 3]).weights("head", &[3, 2]).runner("");
    assert_eq!((runner.image().observations().len(), runner.image().state_len()), (5, 0));
}

#[test]
fn a_gated_state_is_found_even_before_the_observation() {
    let nodes = "both = Concat i0 i1 axis=1
        linear = MatMul both w
        gate = Sigmoid linear
        kept = Mul gate i0
        o0 = Add kept linear
        o1 = Tanh o0";
    let graph =
        Graph::new(nodes, "o0 o1").input("i0", &[1, 3]).input("i1", &[1, 2]).weights("w", &[5, 3]);
    assert_eq!(
        graph.compile("").unwrap().notes[2],
        "state: input \"i0\" is the last step's output \"o0\""
    );
}

#[test]
fn nodes_may_come_in_any_order() {
    let graph = Graph::new("y = Sub square x\nsquare = Mul minus minus\nminus = Neg x", "y");
    assert_eq!(step(&mut graph.input("x", &[1]).runner(""), &[3.0]), [6.0]);
    let circle = Graph::new("y = Add x z\nz = Neg y", "y").input("x", &[1]);
    assert_refused(circle.compile(""), &["no node before it"]);
}

#[test]
fn a_fixed_batch_costs_one_row_unless_its_rows_mix() {
    let graph = |nodes, rows| Graph::new(nodes, "y").input("x", &[rows, 3]).weights("w", &[3, 2]);
    let apart = "l = MatMul x w\ny = Softmax l axis=1";
    let [one, eight] = [1, 8].map(|rows| graph(apart, rows).runner(""));
    assert_eq!(
        format!("{:?}", one.image().instructions().collect::<Vec<_>>()),
        format!("{:?}", eight.image().instructions().collect::<Vec<_>>())
    );
    let mixed = graph("l = MatMul x w\ny = Softmax l axis=0", 8).runner("");
    assert_eq!((mixed.image().observations().len(), mixed.image().actions().len()), (24, 16));
}

#[test]
fn functions_are_inlined_with_their_attributes() {
    let mut model =
        Graph::new("a = Twice x along=1\ny = Twice a along=0", "y").input("x", &[1, 2]).model();
    let mut join = node("out = Concat in minus axis=7");
    join.attribute[0].ref_attr_name = "along".into();
    model.functions.push(FunctionProto {
        name: Some("Twice".into()),
        input: vec!["in".into()],
        output: vec!["out".into()],
        node: vec![node("minus = Neg in"), join],
        ..Default::default()
    });
    let compile = |model: &_| {
        haltere_compiler::compile_bytes(&prost::Message::encode_to_vec(model), &Options::default())
    };
    let mut runner = Runner::new(&compile(&model).unwrap().image).unwrap();
    assert_eq!(step(&mut runner, &[1.0, 2.0]), [1., 2., -1., -2., -1., -2., 1., 2.]);

    model.functions[0].node[0] = node("minus = Twice in");
    assert_refused(compile(&model), &["too large", "levels"]);
}
