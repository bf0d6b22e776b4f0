//! Names that must not end up on the wrong numbers.

use haltere_backend::Runner;
use haltere_backend::binding::Part;
use haltere_compiler::{Compiled, Error, Options, Spec, compile_bytes};
use haltere_runtime::{Channel, Interface};
use prost::Message;
use tract_onnx::pb::StringStringEntryProto;

use crate::graph::{Graph, assert_refused};

fn observed(compiled: Result<Compiled, Error>) -> String {
    let runner = Runner::new(&compiled.unwrap().image).unwrap();
    let channels = runner.image().observations().map(|it| format!("{}<{}", it.name, it.high));
    channels.collect::<Vec<_>>().join(" ")
}

/// Compiles a graph with inputs of 2 and 1 numbers, for a task whose keys are `gyro` and `pose`.
fn on_dict([first, second]: [&str; 2], spec: &str) -> Result<Compiled, Error> {
    let graph = Graph::new(&format!("x = Concat {first} {second} axis=1\ny = MatMul x w"), "y");
    let graph = graph.input(first, &[1, 2]).input(second, &[1, 1]).weights("w", &[3, 1]);
    let up_to = |name, high| Channel::continuous(name, "", 0.0, high);
    graph.compile_with(&Options {
        spec: Some(&Spec::from_toml(spec).unwrap()),
        interface: Some(Interface {
            observations: &[up_to("gyro", 8.0), up_to("pose_0", 1.0), up_to("pose_1", 2.0)],
            actions: &[up_to("u", 1.0)],
            period_us: None,
        }),
        keys: &[("gyro", 1), ("pose", 2)].map(|(name, len)| Part { name: name.into(), len }),
        ..Default::default()
    })
}

#[test]
fn a_graphs_inputs_meet_a_tasks_keys_by_name_or_not_at_all() {
    let in_order = "[observation]\nnames = ['pose_0', 'pose_1', 'gyro']";
    for (inputs, spec) in
        [(["pose", "gyro"], ""), (["obs_Pose", "obs.gyro"], ""), (["a", "b"], in_order)]
    {
        assert_eq!(observed(on_dict(inputs, spec)), "pose_0<1 pose_1<2 gyro<8");
    }
    for inputs in [["a", "b"], ["pose", "rate"], ["gyro", "pose"]] {
        assert_refused(on_dict(inputs, ""), &["\"gyro\" (1), \"pose\" (2)", "observation.names"]);
    }
    let sorted = "[observation]\nnames = ['gyro', 'pose_0', 'pose_1']";
    assert_refused(on_dict(["pose", "gyro"], sorted), &["another order"]);
}

fn over(file: &str, spec: &str) -> Result<Compiled, Error> {
    let mut model = Graph::identity(2).model();
    model.metadata_props =
        vec![StringStringEntryProto { key: Spec::METADATA_KEY.into(), value: file.into() }];
    let spec = Spec::from_toml(spec).unwrap();
    compile_bytes(&model.encode_to_vec(), &Options { spec: Some(&spec), ..Default::default() })
}

#[test]
fn a_spec_changes_no_name_or_period_that_the_file_states_unless_it_says_so() {
    let file = "period_s = 0.02\nobservation.names = ['x', 'v']\naction.names = ['l', 'r']";
    assert_eq!(observed(over(file, &format!("{file}\nobservation.high = [1, 2]"))), "x<1 v<2");
    for relabel in ["", "relabel = true\n"] {
        let refused = |spec: &str| over(file, &format!("{relabel}{spec}"));
        assert_refused(refused("observation.names = ['v', 'x']"), &["\"v\"", "order is fixed"]);
        assert_refused(refused("action.names = ['r', 'q']"), &["action 0", "order is fixed"]);
    }
    let renamed = "observation.names = ['position', 'v']";
    assert_refused(over(file, renamed), &["\"position\"", "\"x\"", "relabel"]);
    assert_refused(over(file, "period_s = 0.01"), &["0.01", "0.02", "relabel"]);
    let deliberate = format!("relabel = true\nperiod_s = 0.01\n{renamed}");
    assert_eq!(observed(over(file, &deliberate)), "position<inf v<inf");

    let numbered = "observation.names = ['observation_0', 'observation_1']";
    assert_eq!(observed(over(numbered, renamed)), "position<inf v<inf");
}

#[test]
fn a_spec_cannot_move_the_names_of_a_graphs_inputs_or_its_joints() {
    let graph = Graph::new("y = Concat pose gyro axis=1", "y");
    let graph = graph.input("pose", &[1, 2]).input("gyro", &[1, 1]);
    let named = |names: &str| graph.compile(&format!("observation.names = {names}"));
    assert_eq!(observed(named("['cos', 'sin', 'gyro']")), "cos<inf sin<inf gyro<inf");
    for names in ["['gyro_0', 'pose_0', 'pose_1']", "['gyro', 'cos', 'sin']"] {
        assert_refused(named(names), &["\"gyro", "order is fixed"]);
    }

    let mut model = Graph::identity(2).model();
    let joints =
        StringStringEntryProto { key: "joint_names".into(), value: "hip,neck,knee".into() };
    model.metadata_props = vec![joints];
    let named = |names: &str| {
        let spec = Spec::from_toml(&format!("action.names = {names}")).unwrap();
        compile_bytes(&model.encode_to_vec(), &Options { spec: Some(&spec), ..Default::default() })
    };
    assert!(named("['hip', 'knee']").is_ok());
    assert_refused(named("['knee', 'hip']"), &["\"hip\"", "order is fixed"]);
}
