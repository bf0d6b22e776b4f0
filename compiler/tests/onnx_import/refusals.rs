//! Files that are not policies, or not sound ones.

use std::path::Path;

use haltere_compiler::{Options, compile, compile_bytes, operators};
use prost::Message;
use rand::seq::{IndexedMutRandom, IndexedRandom};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use tract_onnx::pb::{GraphProto, ModelProto};

use crate::cases::in_project;
use crate::graph::{Graph, assert_refused, node};

fn case_file(case: &str, name: &str) -> Vec<u8> {
    std::fs::read(in_project("tests/cases").join(case).join(name)).unwrap()
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let files: [(&[u8], &str); 5] = [
        (b"", "not an ONNX file"),
        (b"obs_0,obs_1\n1,2\n", "not an ONNX file"),
        (b"PK\x03\x04\x14\x00", "zip archive"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
            "git lfs pull",
        ),
        (&vec![0; (64 << 20) + 1], "too large"),
    ];
    for (bytes, words) in files {
        assert_refused(compile_bytes(bytes, &Options::default()), &[words]);
    }
    let mut old = Graph::identity(1).model();
    old.opset_import[0].version = 7;
    assert_refused(compile_bytes(&old.encode_to_vec(), &Options::default()), &["opset 7"]);
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let whole = case_file("sb3-sac-pendulum", "policy.onnx");
    for len in (0..whole.len()).filter(|len| len % 97 == 0 || whole.len() - len < 40) {
        assert_refused(compile_bytes(&whole[..len], &Options::default()), &["cut short"]);
    }
}

#[test]
fn external_weights_must_be_whole_and_in_the_models_folder() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("model");
    std::fs::create_dir(&folder).unwrap();
    let weights = case_file("sb3-sac-pendulum-dynamo", "policy.onnx.data");
    let outside = root.path().join("outside.data");
    std::fs::write(&outside, &weights).unwrap();
    std::fs::write(folder.join("whole.data"), &weights).unwrap();
    std::fs::write(folder.join("cut.data"), &weights[..weights.len() - 1]).unwrap();
    let compile_from = |location: &Path| {
        let mut model =
            ModelProto::decode(&case_file("sb3-sac-pendulum-dynamo", "policy.onnx")[..]).unwrap();
        let entries = model
            .graph
            .as_mut()
            .unwrap()
            .initializer
            .iter_mut()
            .flat_map(|it| &mut it.external_data);
        entries
            .filter(|entry| entry.key == "location")
            .for_each(|entry| entry.value = location.display().to_string());
        std::fs::write(folder.join("policy.onnx"), model.encode_to_vec()).unwrap();
        compile(&folder.join("policy.onnx"), &Options::default())
    };
    compile_from("whole.data".as_ref()).unwrap();
    assert_refused(
        compile_from("missing.data".as_ref()),
        &["missing.data", "beside the ONNX file"],
    );
    assert_refused(compile_from("cut.data".as_ref()), &["cut.data", "cut short"]);
    assert_refused(compile_from("../outside.data".as_ref()), &["leaves the model's folder"]);
    assert_refused(compile_from(&outside), &["leaves the model's folder"]);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.join("link.data")).unwrap();
        assert_refused(compile_from("link.data".as_ref()), &["leaves the model's folder"]);
    }
}

#[test]
fn weights_must_be_finite_but_a_mask_may_be_infinite() {
    let with = |nodes, value| {
        let graph = Graph::new(nodes, "y").input("x", &[1, 2]).weights("w", &[2, 2]);
        graph
            .constant("bad", &[2], &[1.0, value])
            .constant("worse", &[2, 2], &[1.0, 2.0, value, 3.0])
            .compile("")
    };
    for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        assert_refused(with("y = MatMul x worse", value), &["not finite", "\"worse\""]);
        assert_refused(with("l = Gemm x w bad\ny = Relu l", value), &["not finite"]);
        assert_refused(with("y = Div x bad", value), &["not finite", "\"bad\""]);
        with("y = MatMul x w\nunused = Add y bad", value).unwrap();
    }
    with("c = Less x w\nm = Where c bad x\ny = ArgMax m axis=1", f32::NEG_INFINITY).unwrap();
}

#[test]
fn a_graph_past_a_limit_is_refused() {
    let outer_product = Graph::new("t = Transpose x\ny = Mul x t", "y");
    assert_refused(outer_product.input("x", &[1, 5000]).compile(""), &["numbers in a tensor"]);
    assert_refused(Graph::identity(1 << 40).compile(""), &["numbers in a tensor"]);
    assert_refused(Graph::identity(70_000).compile(""), &["observations"]);
    let cube = Graph::new("t = Transpose x\ns = Mul x t\nc = MatMul s s\ny = MatMul x c", "y");
    assert_refused(cube.input("x", &[1, 400]).compile(""), &["multiply-adds"]);
    let mut long = Graph::identity(1);
    long.0.node.resize(10_001, node("z = Relu x"));
    assert_refused(long.compile(""), &["10000 nodes"]);
}

/// Changes one thing about a graph, as a careless edit or a faulty exporter might.
fn mutate(graph: &mut GraphProto, rng: &mut Rng) {
    const NUMBERS: &[i64] = &[0, 1, 2, 3, 7, -1, -2, -9, 4096, 1 << 40, i64::MAX, i64::MIN];
    let number = *NUMBERS.choose(rng).unwrap();
    let weights = graph.initializer.iter().map(|stored| &stored.name);
    let mut names: Vec<_> =
        graph.node.iter().flat_map(|node| &node.output).chain(weights).cloned().collect();
    names.extend(graph.input.iter().map(|input| input.name.clone()).chain([String::new()]));
    let node = graph.node.choose_mut(rng).unwrap();
    match rng.random_range(0..8) {
        0 | 1 => {
            let operators: Vec<_> = operators().flat_map(|(_, names)| names).collect();
            node.op_type = (*operators.choose(rng).unwrap()).into();
        }
        2 => node
            .input
            .choose_mut(rng)
            .into_iter()
            .for_each(|name| *name = names.choose(rng).unwrap().clone()),
        3 => node.input.resize_with(rng.random_range(0..5), || names.choose(rng).unwrap().clone()),
        4 => node.output.resize(rng.random_range(0..3), names.choose(rng).unwrap().clone()),
        5 | 6 => {
            let Some(attribute) = node.attribute.choose_mut(rng) else { return };
            attribute.i = number;
            attribute.ints.choose_mut(rng).into_iter().for_each(|old| *old = number);
        }
        _ => {
            let Some(stored) = graph.initializer.choose_mut(rng) else { return };
            match stored.raw_data.first_chunk_mut() {
                Some(first) if rng.random() => *first = number.to_le_bytes(),
                _ if rng.random() => stored.dims.reverse(),
                _ => stored.dims.insert(0, number),
            }
        }
    }
}

/// Compiles changed copies of the graph in `folder`. Any refusal will do, but no panic.
pub fn survives_mutation(folder: &Path, copies: u64) {
    let original =
        ModelProto::decode(&std::fs::read(folder.join("policy.onnx")).unwrap()[..]).unwrap();
    for seed in 0..copies {
        let (mut model, mut rng) =
            (original.clone(), Rng::seed_from_u64(seed + original.encoded_len() as u64));
        (0..=seed % 2).for_each(|_| mutate(model.graph.as_mut().unwrap(), &mut rng));
        let options = Options { deterministic: true, ..Default::default() };
        let outcome =
            std::panic::catch_unwind(|| compile_bytes(&model.encode_to_vec(), &options).is_ok());
        assert!(outcome.is_ok(), "copy {seed} of {} panics", folder.display());
    }
}

#[test]
fn mutated_exports_never_panic() {
    for case in in_project("tests/cases").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if case.is_dir() {
            survives_mutation(&case, 40);
        }
    }
}

#[test]
fn an_opset_that_has_not_been_checked_is_refused() {
    let at = |version| {
        let mut model = Graph::identity(1).model();
        model.opset_import[0].version = version;
        haltere_compiler::compile_bytes(&model.encode_to_vec(), &Default::default())
    };
    assert!(at(29).is_ok());
    assert_refused(at(30), &["opset 30", "29", "older opset"]);
}
