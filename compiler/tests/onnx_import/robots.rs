//! Worked examples of what the policies of real robots need from a spec.

use haltere_backend::Runner;
use haltere_backend::cost::{Cpu, estimate};
use haltere_compiler::{Compiled, Error, Options, Spec, compile_bytes};
use haltere_runtime::Follow;
use prost::Message;
use tract_onnx::pb::StringStringEntryProto;

use crate::graph::{Graph, assert_refused, step};

#[track_caller]
fn assert_near(got: &[f32], want: &[f32]) {
    let is_near = got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-5);
    assert!(is_near && got.len() == want.len(), "{got:?} for {want:?}");
}

/// The actions for these values of one observation, which are the same after a reset.
fn played<const N: usize>(spec: &str, values: [f32; N]) -> [f32; N] {
    let mut runner = Graph::identity(1).runner(spec);
    let first = values.map(|x| step(&mut runner, &[x])[0]);
    runner.reset();
    assert_eq!(values.map(|x| step(&mut runner, &[x])[0]), first);
    first
}

#[test]
fn slices_and_inner_tensors_are_joined_in_order() {
    let graph = Graph::new("inner = Neg x\ny = Abs inner", "y").input("x", &[1, 2, 2]);
    let mut runner = graph.runner("output = 'y[3:4], inner[:2]'");
    assert_eq!(step(&mut runner, &[1.0, 2.0, 3.0, -4.0]), [4.0, -1.0, -2.0]);
    for slice in ["y[2:5]", "y[2:2]", "y[3:1]"] {
        assert_refused(graph.compile(&format!("output = '{slice}'")), &[slice, "4 numbers"]);
    }
}

#[test]
fn inputs_are_supplied_in_their_places() {
    let graph = Graph::new("y = Concat t k x first axis=0", "y");
    let graph = graph.input("t", &[1]).input("k", &[2]).input("x", &[1]).input("first", &[1]);
    let mut runner =
        graph.runner("inputs = { t = 'step-count', k = [5, 6], first = 'first-step' }");
    for _ in 0..2 {
        assert_eq!(step(&mut runner, &[9.0]), [0.0, 5.0, 6.0, 9.0, 1.0]);
        assert_eq!(step(&mut runner, &[8.0]), [1.0, 5.0, 6.0, 8.0, 0.0]);
        runner.reset();
    }
    assert_refused(graph.compile("inputs.time = 0"), &["\"time\"", "\"t\""]);
    assert_refused(graph.compile("inputs.k = [1]"), &["inputs.k", "needs 2"]);
    assert_refused(graph.compile("inputs.t = 'steps'"), &["step-count"]);
}

#[test]
fn listed_terms_reach_back_as_far_as_each_says() {
    let terms = "[{ start = 1, width = 1, steps = [2, 0] }, { start = 0, width = 1, steps = [1] }]";
    let spec = format!("history = {{ fill = 'first', term = {terms} }}");
    let mut runner = Graph::identity(3).runner(&spec);
    let rows = [1.0, 2.0, 3.0, 4.0].map(|x| step(&mut runner, &[x, -x]));
    assert_eq!(rows, [[-1.0, -1.0, 1.0], [-1.0, -2.0, 1.0], [-1.0, -3.0, 2.0], [-2.0, -4.0, 3.0]]);
    assert_refused(Graph::identity(4).compile(&spec), &["make 3", "reads 4"]);
}

#[test]
fn tanh_a_hybrid_action_and_an_uneven_clip() {
    let tanh = played("action = { mapping = 'tanh', low = 0, high = 4 }", [0.5]);
    assert_near(&tanh, &[2.924_234_4]);
    let uneven = "action = { mapping = 'affine', scale = 2, clip_low = -1, clip_high = 3 }";
    assert_eq!(played(uneven, [-5.0, 2.0, 5.0]), [-2.0, 4.0, 6.0]);
    let hybrid = "action = { mapping = 'argmax', choices = [0, 2], low = [-1, 5], high = [1, 6] }";
    let mut runner = Graph::identity(3).runner(hybrid);
    assert_eq!(step(&mut runner, &[-3.0, 0.0, 1.0]), [-1.0, 6.0]);
    assert_eq!(step(&mut runner, &[0.25, 2.0, 1.0]), [0.25, 5.0]);
}

#[test]
fn an_action_may_be_filtered_or_be_a_change() {
    let spec = |keys| {
        format!(
            "observation.names = ['q']\naction = {{ mapping = 'affine', scale = 0.5, high = 4, {keys} }}"
        )
    };
    assert_eq!(played(&spec("low_pass = 0.25"), [8.0, 0.0, 0.0]), [4.0, 3.0, 2.25]);
    assert_eq!(played(&spec("low_pass = 0.25, start = 0"), [8.0, 8.0]), [1.0, 1.75]);
    assert_eq!(played(&spec("relative_to = 'q'"), [2.0, 4.0]), [3.0, 4.0]);
    // It does not wind up past its bound.
    assert_eq!(
        played(&spec("relative_to = 'last', start = 1"), [2.0, 20.0, -2.0]),
        [2.0, 4.0, 3.0]
    );
    assert_eq!(played(&spec("relative_to = 'last', start = 'q'"), [2.0, -2.0]), [3.0, 2.0]);
    let refused = |keys, words| assert_refused(Graph::identity(1).compile(&spec(keys)), words);
    refused("relative_to = 'last'", &["action.start"]);
    refused("relative_to = 'knee'", &["\"knee\""]);
    refused("low_pass = 0", &["action.low_pass"]);
    refused("start = 0", &["action.start"]);
}

#[test]
fn gravity_comes_from_a_quaternion_in_either_order() {
    // Rolled by 60 degrees, pitched by 60, and turned by 120 about the diagonal.
    let cos = 0.75f32.sqrt();
    let examples = [
        ([cos, 0.5, 0.0, 0.0], [0.0, -cos, -0.5]),
        ([cos, 0.0, 0.5, 0.0], [cos, 0.0, -0.5]),
        ([0.5, 0.5, 0.5, 0.5], [0.0, -1.0, 0.0]),
        ([0.5, 0.5, -0.5, 0.5], [-1.0, 0.0, 0.0]),
    ];
    for ([w, x, y, z], [a, b, c]) in examples {
        for (order, [p, q, r, s]) in [("wxyz", [w, x, y, z]), ("xyzw", [x, y, z, w])] {
            let mut runner =
                Graph::identity(5).runner(&format!("gravity = {{ at = 1, order = '{order}' }}"));
            assert_near(&step(&mut runner, &[7.0, p, q, r, s, 8.0]), &[7.0, a, b, c, 8.0]);
        }
    }
    let spec = "gravity = { at = 0, order = 'xyzw' }";
    let mut runner = Graph::identity(3).runner(spec);
    assert_near(&step(&mut runner, &[8.0, 8.0, 8.0, 8.0]), &[0.0, -1.0, 0.0]);
    assert!(runner.step(&[0.0; 4], &mut [0.0; 3]).is_err());
    let named = format!("{spec}\nobservation.names = ['qw', 'qx', 'qy', 'qz']");
    assert_refused(Graph::identity(3).compile(&named), &["wxyz"]);
    assert_refused(Graph::identity(5).compile("gravity.at = 1"), &["order"]);
    assert_refused(
        Graph::identity(5).compile("gravity = { at = 3, order = 'wxyz' }"),
        &["gravity.at"],
    );
}

#[test]
fn a_clock_does_not_drift() {
    for cycle in [0.73, 0.730_625, 0.7, 0.333_333, 20.0] {
        let clock = format!(
            "clock = {{ cycle_s = {cycle}, waves = ['cos', 'sin'], phases = [0, 0.5], at = 0 }}"
        );
        let mut runner = Graph::identity(3).runner(&format!("period_s = 0.02\n{clock}"));
        for count in 0..20_000 {
            let angle = std::f64::consts::TAU * f64::from(count) * 0.02 / cycle;
            assert_near(
                &step(&mut runner, &[7.0]),
                &[angle.cos() as f32, -angle.sin() as f32, 7.0],
            );
        }
        assert_refused(Graph::identity(3).compile(&clock), &["period_s"]);
    }
}

#[test]
fn gravity_and_a_clock_go_in_either_order_and_cost_under_a_thousand_cycles() {
    let spec = |clock_at| {
        format!(
            "period_s = 0.02\ngravity = {{ at = 1, order = 'wxyz' }}\nclock = {{ cycle_s = 0.77, waves = ['sin', 'cos'], at = {clock_at} }}"
        )
    };
    let got = |at| step(&mut Graph::identity(7).runner(&spec(at)), &[7.0, 1.0, 0.0, 0.0, 0.0, 8.0]);
    assert_near(&got(1), &[7.0, 0.0, 1.0, 0.0, 0.0, -1.0, 8.0]);
    assert_near(&got(4), &[7.0, 0.0, 0.0, -1.0, 0.0, 1.0, 8.0]);
    assert_refused(Graph::identity(7).compile(&spec(2)), &["clock.at"]);

    let graph = Graph::new("y = Neg x", "y").input("x", &[38]);
    let [plain, derived] = [String::new(), spec(36)]
        .map(|it| estimate(graph.runner(&it).image(), Cpu::M4).worst_case_cycles);
    assert!(derived - plain < 1000, "{}", derived - plain);
}

#[test]
fn an_action_may_follow_an_observation() {
    let spec = |keys: &str| {
        format!(
            "observation = {{ names = ['q', 'w'], units = ['rad', 'rad/s'] }}\naction = {{ mapping = 'affine', offset = 0.5, high = 4, units = 'rad', {keys} }}"
        )
    };
    let runner = Graph::identity(2).runner(&spec("follows = ['q', ''], hold = true"));
    let follows: Vec<_> = runner.image().actions().map(|it| it.follow).collect();
    assert_eq!(follows, [Some(Follow::new("q").holding().with_ramp(0.5, 2_000_000)), None]);
    let refused = |keys, words| assert_refused(Graph::identity(2).compile(&spec(keys)), words);
    refused("hold = true", &["action.follows"]);
    refused("follows = ['x', '']", &["\"x\"", "no observation"]);
    refused("follows = ['q', 'w']", &["rad/s"]);
    refused("follows = 'q'", &["another action"]);
    refused("follows = ['q', ''], ramp_to = 5", &["outside its bounds"]);
    refused("follows = ['q', ''], ramp_s = -1", &["action.ramp_s"]);
    refused("follows = ['q', ''], relative_to = 'q'", &["action.ramp_to"]);
}

fn with_three_joints(scales: &str, spec: &str) -> Result<Compiled, Error> {
    let mut model = Graph::identity(2).model();
    let metadata = [
        ("joint_names", "hip,toe,knee"),
        ("action_scale", scales),
        ("default_joint_pos", "1,2,3"),
        ("joint_stiffness", "10,20,30"),
    ];
    model.metadata_props.extend(
        metadata
            .map(|(key, value)| StringStringEntryProto { key: key.into(), value: value.into() }),
    );
    compile_bytes(
        &model.encode_to_vec(),
        &Options { spec: Some(&Spec::from_toml(spec)?), ..Default::default() },
    )
}

#[test]
fn a_file_may_list_more_joints_than_actions() {
    let action = |scales, spec| {
        step(
            &mut Runner::new(&with_three_joints(scales, spec).unwrap().image).unwrap(),
            &[1.0, 2.0],
        )
    };
    let names = "action.names = ['hip', 'knee']";
    let runner =
        Runner::new(&with_three_joints("1", &format!("{names}\nconstants.kd = 2")).unwrap().image)
            .unwrap();
    assert!(runner.image().constants().eq([("kd", &[2.0][..]), ("kp", &[10.0, 30.0])]));
    assert_eq!(action("0.5,9,0.25", names), [1.5, 3.5]);
    assert_eq!(action("0.5,0.25", names), [1.5, 3.5]);
    assert_eq!(action("0.5", names), [1.5, 4.0]);
    assert_eq!(action("0.5", "action.mapping = 'none'"), [1.0, 2.0]);
    assert_refused(with_three_joints("0.5", ""), &["3 joints", "action.names", "toe"]);
    assert_refused(with_three_joints("0.5", "action.names = ['knee', 'hip']"), &["order"]);
    assert_refused(
        with_three_joints("1", "action.names = ['knee_target', 'hip_target']"),
        &["which its 2 actions drive", "toe"],
    );
    assert_refused(
        with_three_joints("1", "action = { mapping = 'affine', scale = 2 }"),
        &["only one"],
    );
    assert_refused(
        with_three_joints("1", &format!("{names}\nconstants.kp = [1, 2, 3]")),
        &["needs 2"],
    );
    assert_refused(with_three_joints("half", names), &["action_scale"]);
}
