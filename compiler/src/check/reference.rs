//! The controller as it should behave: the spec's steps in `f64`, around tract's run of the graph.

use std::collections::HashMap;

use tract_onnx::prelude::f16;

use super::tract::Tract;
use crate::Error;
use crate::controller::Controller;
use crate::ir::{DataType, Evaluation, Ir, Tensor, Wiring};
use crate::lower::Values;
use crate::network::{Applied, Network};
use crate::onnx::Model;

/// What one control step gives.
pub struct Step {
    pub action: Vec<f64>,
    pub scores: Vec<f64>,
}

/// For each choice that the graph makes, an ONNX value and the positions of the scores in it.
#[derive(Default)]
pub struct ScoreSources(Vec<(String, Vec<usize>)>);

impl ScoreSources {
    /// Empty, unless all of `scores` have an ONNX name among `values`.
    pub fn find(model: &Model, values: &Values, scores: &[Tensor]) -> Self {
        let source = |scores: &Tensor| {
            model.graph.node.iter().flat_map(|node| &node.output).find_map(|name| {
                let whole = values[name].tensor().filter(|whole| whole.node == scores.node)?;
                let index_of: HashMap<_, _> = whole.positions().into_iter().zip(0..).collect();
                let indices = scores.positions().into_iter().map(|at| index_of.get(&at).copied());
                Some((name.clone(), indices.collect::<Option<_>>()?))
            })
        };
        Self(scores.iter().map(source).collect::<Option<_>>().unwrap_or_default())
    }
}

pub struct Reference<'a> {
    network: &'a Network<'a>,
    /// The ONNX values that are asked for: actions, then states, then scores.
    wanted: Vec<String>,
    score_sources: ScoreSources,
    /// Or why tract cannot run this graph.
    tract: Result<Tract, String>,
    /// The controller, with inputs where the network's results would be.
    ir: Ir,
    wiring: Wiring,
    network_input: Tensor,
    network_results: [Tensor; 2],
}

impl<'a> Reference<'a> {
    pub fn new(
        network: &'a Network<'a>,
        controller: &Controller,
        score_sources: ScoreSources,
    ) -> Result<Self, Error> {
        let outputs = network
            .actions
            .iter()
            .map(|pick| &pick.output)
            .chain(network.states.iter().map(|state| &state.output));
        let mut wanted: Vec<_> =
            outputs.map(|&output| network.survey.model.outputs[output].name.clone()).collect();
        wanted.extend(score_sources.0.iter().map(|(name, _)| name.clone()));

        let ir = Ir::default();
        let output = ir.input(&[network.outputs()], DataType::Float)?;
        let scores =
            ir.input(&[score_sources.0.iter().map(|(_, at)| at.len()).sum()], DataType::Float)?;
        let mut network_input = output.clone();
        let wiring = controller.build(&ir, |input| {
            network_input = input.clone();
            let scores = Vec::from_iter((scores.len() > 0).then(|| scores.clone()));
            Ok(Applied { output: output.clone(), scores, updates: Vec::new() })
        })?;
        let tract = Tract::load(&network.survey, &wanted);
        Ok(Self {
            network,
            wanted,
            score_sources,
            tract,
            ir,
            wiring,
            network_input,
            network_results: [output, scores],
        })
    }

    pub fn name(&self) -> &'static str {
        if self.tract.is_ok() {
            "tract's run of the graph"
        } else {
            "the compiler's own run of the graph"
        }
    }

    pub fn note(&self, worst: f64, agreed: usize, undecided: usize) -> String {
        let mut note =
            format!("check: within {worst:.1e} of {} over {agreed} test steps", self.name());
        if undecided > 0 {
            note += &format!(", and {undecided} more that rounding decides");
        }
        match &self.tract {
            Ok(_) => note,
            Err(why) => format!("{note}; compare it with ONNX Runtime yourself, since tract {why}"),
        }
    }

    /// Plays from a reset, up to the first step for which the graph has no finite answer.
    pub fn play(&self, observations: &[Vec<f32>]) -> Result<Vec<Step>, Error> {
        let inputs = 0..self.network.survey.inputs.len();
        let mut slots: Vec<_> =
            inputs.map(|input| vec![0.0; self.network.slot(input).len()]).collect();
        let (mut states, mut steps) = (Vec::new(), Vec::new());
        for observation in observations {
            let mut evaluation = Evaluation::new(&self.ir);
            evaluation.set(
                &self.wiring.observation,
                observation.iter().copied().map(f64::from).collect(),
            );
            states.drain(..).for_each(|(state, values)| evaluation.set(state, values));
            let Some(results) =
                self.run_network(&evaluation.get(&self.network_input)?, &mut slots)?
            else {
                break;
            };
            self.network_results
                .iter()
                .zip(results)
                .for_each(|(tensor, values)| evaluation.set(tensor, values));
            let action = evaluation.get(&self.wiring.action)?;
            let scores =
                self.wiring.preferences.as_ref().map_or(Ok(Vec::new()), |x| evaluation.get(x))?;
            if !action.iter().all(|&value| is_sane(value))
                || scores.iter().any(|score| score.is_nan())
            {
                break;
            }
            for (state, next) in &self.wiring.updates {
                states.push((state, evaluation.get(next)?));
            }
            states.extend(self.wiring.applied_action.iter().map(|state| (state, action.clone())));
            steps.push(Step { action, scores });
        }
        Ok(steps)
    }

    /// The graph's output and scores. `slots` hold each of its inputs, and carry its states on.
    fn run_network(
        &self,
        input: &[f64],
        slots: &mut [Vec<f64>],
    ) -> Result<Option<[Vec<f64>; 2]>, Error> {
        let Network { survey, actions, states, .. } = self.network;
        let mut numbers = input.iter();
        for index in self.network.fed() {
            for (slot, &value) in slots[index].iter_mut().zip(&mut numbers) {
                *slot = match survey.inputs[index].ty {
                    DataType::Bool => f64::from(value != 0.0),
                    DataType::Float16 => f16::from_f64(value).to_f64(),
                    _ if survey.inputs[index].is_float() => f64::from(value as f32),
                    _ => value.trunc(),
                };
            }
        }
        let mut inputs = Vec::new();
        for (index, whole) in survey.inputs.iter().enumerate() {
            let batch = self.network.slot(index).expand(&whole.shape)?;
            inputs.push(batch.positions().into_iter().map(|at| slots[index][at]).collect());
        }
        let results = match &self.tract {
            Ok(tract) => tract.run(&inputs),
            Err(_) => Some(self.run_survey(inputs)?),
        };
        let Some(results) = results else { return Ok(None) };
        let first_of_batch = |values: &[f64], shape: &[usize], is_state| -> Vec<f64> {
            let one =
                self.network.first_of_batch(&Tensor::whole(0, shape, DataType::Float), is_state);
            one.positions().into_iter().map(|at| values[at]).collect()
        };
        let (mut results, mut output, mut scores) = (results.iter(), Vec::new(), Vec::new());
        for (pick, values) in actions.iter().zip(&mut results) {
            let all = first_of_batch(values, survey.form(pick.output).0, false);
            output.extend(&all[pick.range(all.len())]);
        }
        for (state, values) in states.iter().zip(&mut results) {
            slots[state.input] = first_of_batch(values, &survey.inputs[state.input].shape, true);
        }
        for ((_, positions), values) in self.score_sources.0.iter().zip(results) {
            scores.extend(positions.iter().map(|&at| values[at]));
        }
        let is_finite = slots.iter().flatten().all(|&value| is_sane(value));
        Ok(is_finite.then_some([output, scores]))
    }

    fn run_survey(&self, inputs: Vec<Vec<f64>>) -> Result<Vec<Vec<f64>>, Error> {
        let survey = &self.network.survey;
        let mut evaluation = Evaluation::new(&survey.ir);
        survey.inputs.iter().zip(inputs).for_each(|(input, values)| evaluation.set(input, values));
        self.wanted
            .iter()
            .map(|name| Ok(evaluation.get(&survey.values[name].require(true)?)?))
            .collect()
    }
}

/// Finite, and not so near to overflow that the order of a sum decides it.
fn is_sane(value: f64) -> bool {
    value.abs() < 1e30
}
