//! Runs a graph with tract.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use tract_onnx::prelude::*;

use super::graph;
use crate::ir::DataType;
use crate::network::Survey;
use crate::onnx::tensor::widen;

pub struct Tract {
    plan: Arc<TypedRunnableModel>,
    inputs: Vec<(Vec<usize>, DatumType)>,
    /// For each wanted value, which output of the plan it is, and how many numbers it should have.
    outputs: Vec<(usize, usize)>,
}

impl Tract {
    /// Prepares to compute `wanted`, or completes the sentence "tract ...".
    pub fn load(survey: &Survey, wanted: &[String]) -> Result<Self, String> {
        let mut names = wanted.to_vec();
        names.sort();
        names.dedup();
        let place = |name: &String| {
            let len = survey.values[name].tensor().map_or(0, |tensor| tensor.len());
            (names.partition_point(|own| own < name), len)
        };
        let datum = |ty| {
            if crate::ir::is_float(ty) { DataType::Float } else { ty }
                .try_into()
                .unwrap_or(DatumType::I8)
        };
        let inputs: Vec<_> =
            survey.inputs.iter().map(|input| (input.shape.clone(), datum(input.ty))).collect();
        let attempt = |folded: bool| {
            let model = graph::for_tract(survey, &names, folded)?;
            let plan = caught(|| {
                tract_onnx::onnx().model_for_proto_model(&model)?.into_typed()?.into_runnable()
            })?;
            let tract =
                Self { plan, inputs: inputs.clone(), outputs: wanted.iter().map(place).collect() };
            let zeros: Vec<_> = survey.inputs.iter().map(|input| vec![0.0; input.len()]).collect();
            tract.try_run(&zeros).map(|_| tract)
        };
        // tract fails on some shape arithmetic. The second time, it is given that folded.
        attempt(false).or_else(|_| attempt(true))
    }

    /// The wanted values, or `None` if the graph does not take these inputs.
    pub fn run(&self, inputs: &[Vec<f64>]) -> Option<Vec<Vec<f64>>> {
        self.try_run(inputs).ok()
    }

    fn try_run(&self, inputs: &[Vec<f64>]) -> Result<Vec<Vec<f64>>, String> {
        caught(|| {
            let tensor = |(values, (shape, ty)): (&Vec<f64>, &(Vec<usize>, DatumType))| {
                Ok(Tensor::from_shape(shape, values)?.cast_to_dt(*ty)?.into_owned().into())
            };
            let results = self
                .plan
                .run(inputs.iter().zip(&self.inputs).map(tensor).collect::<TractResult<_>>()?)?;
            let result = |&(place, len): &(usize, usize)| match widen(&results[place])? {
                values if values.len() == len => Ok(values),
                values => {
                    Err(TractError::msg(format!("it gives {} numbers for {len}", values.len())))
                }
            };
            self.outputs.iter().map(result).collect()
        })
    }
}

thread_local! {
    static IS_IN_TRACT: Cell<bool> = const { Cell::new(false) };
}

/// Keeps the panics of tract, which the compiler catches and reports, off standard error.
///
/// It replaces the panic hook of the whole process, so it is for a program's `main` to call.
pub fn hide_caught_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_IN_TRACT.get() {
            usual(panic);
        }
    }));
}

/// Calls tract, which panics on some valid graphs, and turns a panic into an error.
fn caught<T>(call: impl FnOnce() -> TractResult<T>) -> Result<T, String> {
    IS_IN_TRACT.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    IS_IN_TRACT.set(false);
    let brief = |error: TractError| {
        format!("{error:#}").replace('\n', " ").chars().take(200).collect::<String>()
    };
    match result {
        Ok(result) => result.map_err(|error| format!("cannot run it ({})", brief(error))),
        Err(_) => Err("panics on it".into()),
    }
}
