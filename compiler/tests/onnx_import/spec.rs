//! Worked examples of what a spec puts around a network.

use haltere_compiler::spec::Each;
use haltere_compiler::{Options, Spec, compile_bytes};
use haltere_runtime::{Channel, Interface, Mapping};
use prost::Message;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::{StringStringEntryProto, TensorProto};

use crate::graph::{Graph, assert_refused, step};

#[test]
fn each_mapping_gives_its_action() {
    let examples: [(&str, Mapping, &[f32]); 9] = [
        ("", Mapping::Raw, &[0.5, -3.0, 2.0, 1.0]),
        ("mapping = 'none'", Mapping::None, &[0.5, -3.0, 2.0, 1.0]),
        (
            "mapping = 'scale'\nlow = 2\nhigh = [6, 6, 6, 10]",
            Mapping::Scale,
            &[5.0, 2.0, 6.0, 10.0],
        ),
        ("mapping = 'none'\nlow = -1\nhigh = 1.5", Mapping::None, &[0.5, -1.0, 1.5, 1.0]),
        ("mapping = 'clip'\nlow = -1\nhigh = 1.5", Mapping::Clip, &[0.5, -1.0, 1.5, 1.0]),
        (
            "mapping = 'affine'\nclip = 1.5\nscale = 2\noffset = [1, 2, 3, 4]\nhigh = 5.5",
            Mapping::Affine,
            &[2.0, -1.0, 5.5, 5.5],
        ),
        ("mapping = 'argmax'", Mapping::Argmax, &[2.0]),
        ("mapping = 'argmax'\nchoices = [1, 3]", Mapping::Argmax, &[0.0, 1.0]),
        (
            "mapping = 'table'\ntable = [[0, 0], [1, 0], [0.5, -7], [1, 1]]",
            Mapping::Table,
            &[0.5, -7.0],
        ),
    ];
    for (keys, mapping, action) in examples {
        let mut runner = Graph::identity(4).runner(&format!("[action]\n{keys}"));
        assert_eq!(step(&mut runner, &[0.5, -3.0, 2.0, 1.0]), action, "{keys}");
        assert_eq!(runner.image().mapping(), mapping);
    }
}

#[test]
fn scores_are_not_clipped_into_a_tie() {
    for mapping in ["'argmax'", "'table'\ntable = [1, 2, 3]"] {
        let spec = format!("[action]\nclip = 1\nmapping = {mapping}");
        assert_refused(Graph::identity(3).compile(&spec), &["action.clip", "tie"]);
    }
}

#[test]
fn a_choice_stays_within_the_range_of_its_action() {
    let chooser = Graph::new("y = ArgMax x axis=1", "y").input("x", &[1, 3]);
    let last_wins = [0.0, 1.0, 2.0];
    for graph in [&Graph::identity(3), &chooser] {
        for (low, high) in [(1.0, 3.0), (-1.0, 1.0)] {
            let mut runner =
                graph.runner(&format!("action = {{ mapping = 'argmax', low = {low} }}"));
            assert_eq!(step(&mut runner, &last_wins), [high]);
            let action = runner.image().actions().next().unwrap();
            assert_eq!((action.low, action.high), (low, high));
        }
        for bounds in ["low = 1, high = 2", "high = 1", "low = 0.5"] {
            let spec = format!("action = {{ mapping = 'argmax', {bounds} }}");
            assert_refused(graph.compile(&spec), &["choice is", "action.low and action.high"]);
        }
    }
    let mut limited = chooser.runner("action = { mapping = 'none', high = 1 }");
    assert_eq!(step(&mut limited, &last_wins), [1.0]);

    let observations = &["a", "b", "c"].map(Channel::unbounded);
    let actions = &[Channel { low: -1.0, high: 1.0, ..Channel::discrete("gear", 3) }];
    let interface = Some(Interface { observations, actions, period_us: None });
    let compiled = chooser.compile_with(&Options { interface, ..Default::default() }).unwrap();
    let mut guessed = haltere_backend::Runner::new(&compiled.image).unwrap();
    assert_eq!(step(&mut guessed, &[2.0, 1.0, 0.0]), [-1.0]);
}

#[test]
fn a_table_follows_a_choice_that_the_graph_makes() {
    let graph = Graph::new("p = Softmax x\ny = ArgMax p axis=1", "y").input("x", &[1, 3]);
    let mut runner = graph.runner("[action]\nmapping = 'table'\ntable = [-2, 0, 2]");
    assert_eq!(step(&mut runner, &[1.0, 0.0, 4.0]), [2.0]);
    assert_eq!(runner.preferences(), [1.0, 0.0, 4.0]);
    assert_eq!(runner.image().commands(), [-2.0, 0.0, 2.0]);
}

#[test]
fn normalisation_subtracts_divides_and_clips() {
    let mut runner = Graph::identity(3)
        .runner("[observation]\nmean = [1e6, 0, 1]\nstd = [0.25, 2, 1]\nclip = 5");
    assert_eq!(step(&mut runner, &[1_000_000.5, -3.0, -9.0]), [2.0, -1.5, -5.0]);
}

#[test]
fn history_is_stacked_filled_and_reset_as_stated() {
    let examples = [
        (
            "order = 'oldest-first'\nfill = 'zeros'",
            [0., 0., 1., 2., 3., 4.],
            [3., 4., 5., 6., 7., 8.],
        ),
        (
            "order = 'Newest_First'\nfill = 'zeros'",
            [3., 4., 1., 2., 0., 0.],
            [7., 8., 5., 6., 3., 4.],
        ),
        (
            "order = 'oldest-first'\nfill = 'first'",
            [1., 2., 1., 2., 3., 4.],
            [3., 4., 5., 6., 7., 8.],
        ),
        (
            "order = 'oldest-first'\nfill = 'first'\nterms = [1, 1]",
            [1., 1., 3., 2., 2., 4.],
            [3., 5., 7., 4., 6., 8.],
        ),
    ];
    for (keys, second, fourth) in examples {
        let mut runner = Graph::identity(6).runner(&format!("[history]\nlength = 3\n{keys}"));
        for _episode in 0..2 {
            let inputs =
                [[1., 2.], [3., 4.], [5., 6.], [7., 8.]].map(|row| step(&mut runner, &row));
            assert_eq!([&inputs[1], &inputs[3]], [&second, &fourth], "{keys}");
            runner.reset();
        }
    }
}

#[test]
fn the_length_of_the_mean_tells_whether_it_comes_before_stacking() {
    let first_input = |mean: &str| {
        let history = "[history]\nlength = 2\norder = 'oldest-first'\nfill = 'zeros'";
        step(
            &mut Graph::identity(2).runner(&format!("observation.mean = {mean}\n{history}")),
            &[5.0],
        )
    };
    assert_eq!(first_input("[1]"), [0.0, 4.0]);
    assert_eq!(first_input("[2, 1]"), [-2.0, 4.0]);
}

#[test]
fn the_previous_action_is_raw_or_applied() {
    // The output is the first input plus 100 times the second.
    let graph =
        Graph::new("y = MatMul x w", "y").input("x", &[1, 2]).constant("w", &[2, 1], &[1.0, 100.0]);
    let runner = |keys: &str| {
        graph.runner(&format!(
            "action = {{ mapping = 'affine', scale = 2 }}\n[previous_action]\n{keys}"
        ))
    };
    let two_steps = |keys| {
        let mut runner = runner(keys);
        [1.0, 3.0].map(|observation| step(&mut runner, &[observation])[0])
    };
    assert_eq!(two_steps("kind = 'raw'"), [2.0, 206.0]);
    assert_eq!(two_steps("kind = 'applied'"), [2.0, 406.0]);
    assert_eq!(two_steps("kind = 'raw'\nat = 0"), [200.0, 800.0]);

    let mut limited = runner("kind = 'applied'");
    step(&mut limited, &[1.0]);
    limited.with_policy(|policy| policy.set_applied(&[0.5]));
    assert_eq!(step(&mut limited, &[3.0]), [106.0]);
}

#[test]
fn a_previous_choice_can_be_one_hot() {
    let graph = Graph::new("y = MatMul x w", "y").input("x", &[1, 3]).constant(
        "w",
        &[3, 2],
        &[0., 1., 10., 0., 0., 20.],
    );
    let mut runner = graph
        .runner("action.mapping = 'argmax'\nprevious_action = { kind = 'raw', one_hot = true }");
    step(&mut runner, &[1.0]);
    assert_eq!(runner.preferences(), [0.0, 1.0]);
    step(&mut runner, &[-1.0]);
    assert_eq!(runner.preferences(), [0.0, 19.0]);
}

const PLANT: Interface = Interface {
    observations: &[Channel::continuous("angle", "rad", -3.0, 3.0), Channel::unbounded("rate")],
    actions: &[
        Channel::continuous("left", "V", 0.1, 12.0).with_safe(0.1).with_max_rate(50.0),
        Channel::continuous("right", "V", -6.0, 6.0).with_safe(0.0),
    ],
    period_us: Some(2500),
};

#[test]
fn a_file_carries_a_spec_that_the_users_overrides_key_by_key() {
    let mut carried = Spec::from_interface(&PLANT);
    carried.action.mapping = Some(haltere_compiler::spec::Mapping::Clip);
    let mut model = Graph::identity(2).model();
    model
        .metadata_props
        .push(StringStringEntryProto { key: Spec::METADATA_KEY.into(), value: carried.to_toml() });
    let spec = Spec::from_toml("action.mapping = 'scale'").unwrap();
    let compiled =
        compile_bytes(&model.encode_to_vec(), &Options { spec: Some(&spec), ..Default::default() });
    let runner = haltere_backend::Runner::new(&compiled.unwrap().image).unwrap();
    let image = runner.image();
    assert_eq!(image.observations().collect::<Vec<_>>(), PLANT.observations);
    assert_eq!(image.actions().collect::<Vec<_>>(), PLANT.actions);
    assert_eq!((image.mapping(), image.period_us()), (Mapping::Scale, Some(2500)));
}

#[test]
fn a_task_alone_follows_stable_baselines() {
    const CHOICE: Interface = Interface { actions: &[Channel::discrete("push", 2)], ..PLANT };
    let compile = |nodes, task| {
        let mut graph =
            Graph::new(nodes, "y").input("x", &[1, 2]).constant("step", &[], &[1.0 / 127.0]);
        graph.0.initializer.push(TensorProto {
            name: "zero".into(),
            data_type: DataType::Int8 as i32,
            int32_data: vec![0],
            ..Default::default()
        });
        graph.compile_with(&Options { interface: Some(task), ..Default::default() })
    };
    let examples = [
        ("y = Tanh x", PLANT, Mapping::Scale),
        ("t = Tanh x\ny = Add t t", PLANT, Mapping::Clip),
        (
            "t = Tanh x\nq = QuantizeLinear t step zero\ny = DequantizeLinear q step zero",
            PLANT,
            Mapping::Scale,
        ),
        ("y = Tanh x", CHOICE, Mapping::Argmax),
        ("y = ArgMax x axis=1", CHOICE, Mapping::None),
    ];
    for (nodes, task, mapping) in examples {
        let compiled = compile(nodes, task).unwrap();
        assert!(compiled.notes.last().unwrap().contains("guessed"));
        assert_eq!(
            haltere_backend::Runner::new(&compiled.image).unwrap().image().mapping(),
            mapping
        );
    }
    assert_refused(compile("y = ArgMax x axis=1", PLANT), &["gives 1 actions", "takes 2"]);
    assert_refused(
        compile("c = Concat x x axis=1\ny = ArgMax c axis=1", CHOICE),
        &["4 choices", "has 2"],
    );
}

#[test]
fn mistakes_name_their_key() {
    let mistakes: [(&str, &[&str]); 16] = [
        ("[action]\nmaping = 'clip'", &["maping", "mapping"]),
        ("action.mapping = 'sigmoid'", &["sigmoid", "tanh"]),
        ("action.mapping = 'scale'", &["needs bounds", "action.low"]),
        ("action.mapping = 'affine'", &["action.scale"]),
        ("action = { mapping = 'clip', low = 0, scale = 2 }", &["action.scale", "affine"]),
        ("action = { low = 1, high = 0 }", &["empty range"]),
        ("action = { low = 1, safe = 0 }", &["action.safe"]),
        ("action = { mapping = 'table', table = [1, 2] }", &["2 rows", "4 choices"]),
        ("action = { mapping = 'argmax', choices = [2, 3] }", &["4 numbers"]),
        ("observation.std = [1, 1, 0, 1]", &["observation.std", "channel 2"]),
        ("observation.mean = [1, 1]", &["observation.mean has 2", "needs 4"]),
        ("observation.names = ['a', 'b', 'a', 'c']", &["repeated", "\"a\""]),
        ("history = { length = 2, fill = 'zeros' }", &["order"]),
        ("history = { length = 3, order = 'oldest-first', fill = 'zeros' }", &["history.length"]),
        ("previous_action.kind = 'raw'", &["does not fit"]),
        ("period_s = 0", &["period_s"]),
    ];
    for (spec, words) in mistakes {
        assert_refused(Graph::identity(4).compile(spec), words);
    }
}

#[test]
fn a_file_is_read_as_editors_save_it_or_refused_with_the_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        Spec::read(file.path())
    };
    let text = "\u{feff}[action]\r\nunits = '°'\r\n";
    let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &wide] {
        assert_eq!(read(bytes).unwrap().action.units, Some(Each::Same("°".into())));
    }
    let refusals: [(&[u8], &str); 5] = [
        (b"action.units = '\xb0'", "save it as UTF-8"),
        ("\nperiod_s =\u{a0}0.02".as_bytes(), "u{a0}"),
        ("action.low = [0, −1]".as_bytes(), "u{2212}"),
        (b"action.low = '-1'", "quotes only around text"),
        (&"é".repeat(3 << 20).into_bytes(), "limit of 4096 KiB"),
    ];
    for (bytes, cause) in refusals {
        let error = read(bytes).unwrap_err();
        let source = std::error::Error::source(&error).map(ToString::to_string);
        let text = format!("{error}: {}\n{}", source.unwrap_or_default(), error.hint());
        assert!(text.contains(cause), "{text}");
    }
}
