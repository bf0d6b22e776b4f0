//! The check must refuse an image that was made from a slightly different graph.

use std::path::Path;

use prost::Message;
use tract_onnx::pb::ModelProto;

use super::*;
use crate::ir::Ir;
use crate::onnx::{Model, tensor};
use crate::{Options, Spec, compile_bytes};

/// Proves against a case the image of that case with the named weights multiplied by `factor`.
fn prove_altered(case: &str, weights: &str, factor: f64) -> Result<String, Error> {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases");
    let bytes = std::fs::read(cases.join(case).join("policy.onnx")).unwrap();
    let mut altered = ModelProto::decode(&bytes[..]).unwrap();
    let all = &mut altered.graph.as_mut().unwrap().initializer;
    let stored = all.iter_mut().rfind(|stored| stored.name.contains(weights)).unwrap();
    let (values, shape, ty) = tensor::values(stored).unwrap();
    let values: Vec<_> = values.iter().map(|value| value * factor).collect();
    *stored = tensor::encode(&stored.name, &values, &shape, ty);
    let image = compile_bytes(&altered.encode_to_vec(), &Options::default())?.image;

    let model = Model::parse(&bytes, None)?;
    let network = Network::new(&model, &Spec::default(), false)?;
    let controller = Controller::new(&network, &Spec::default(), None)?;
    let ir = Ir::default();
    let (applied, values) = network.apply(&ir, &ir.input(&[network.inputs()], ty)?)?;
    let scores = ScoreSources::find(&model, &values, &applied.scores);
    against_tract(&mut Runner::new(&image).unwrap(), &network, &controller, scores)
}

#[test]
fn a_small_change_of_weights_is_refused() {
    let changes = [
        ("sb3-sac-pendulum", "mu.weight", 1.002),
        // It changes no choice, only the scores behind it.
        ("sb3-ppo-cartpole", "action_net.weight", 1.002),
        // These are the recurrent bias and a quantization scale.
        ("sb3-recurrentppo-lstm", "onnx::LSTM", 1.1),
        ("qdq-int8-sac", "weight_scale", 1.05),
    ];
    for (case, weights, factor) in changes {
        prove_altered(case, weights, 1.0).unwrap();
        let result = prove_altered(case, weights, factor);
        assert!(matches!(result, Err(Error::Disagrees { .. })), "{case}: {result:?}");
    }
}
