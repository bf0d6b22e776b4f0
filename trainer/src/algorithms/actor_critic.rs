//! The networks of PPO, A2C and A3C, and the gradient of their common loss.

use serde::Deserialize;
use tch::Device;

use crate::distributions::{Distribution, Likelihood};
use crate::nn::{Activation, Gradient, Gru, GruPass, Network, Parameters, Pass, Shape, write};
use crate::policy::ActionSpace;
use crate::progress::{Metric, Progress};
use crate::{Random, Settings};

/// The networks' layout, and the weights of the loss's terms.
#[derive(Clone, Debug, Deserialize)]
#[allow(missing_docs)]
pub struct ActorCriticSettings {
    pub critic_hidden: Vec<usize>,
    pub critic_activation: Activation,
    pub shared_trunk: bool,
    #[serde(default)]
    pub gru_units: usize,
    pub initial_std: f32,
    pub value_weight: f32,
    pub entropy_weight: f32,
}

/// The most that is learned from at once.
#[derive(Clone, Copy, Debug)]
pub struct BatchSize {
    /// Runs of consecutive steps.
    pub sequences: usize,
    /// The steps in each. Without a GRU, this is one.
    pub steps: usize,
}

/// Rows to learn from: step after step, with one for each sequence in a step.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Minibatch {
    pub inputs: Vec<f32>,
    pub actions: Vec<f32>,
    /// Under the policy that took the actions.
    pub log_probs: Vec<f32>,
    pub advantages: Vec<f32>,
    pub returns: Vec<f32>,
    /// The GRU's state at the start of each sequence.
    pub memories: Vec<f32>,
    /// Whether a row, not the first of its sequence, is the first of an episode.
    pub restarts: Vec<bool>,
}

/// An actor and a critic of states. With a shared trunk, the value is the actor's last output.
/// With a GRU, both read its state beside their inputs, and both teach it.
pub struct ActorCritic {
    /// The actor's, the critic's, the log-deviations and the GRU's, so that one optimiser serves all.
    pub parameters: Parameters,
    /// Gives the distribution's outputs first.
    pub actor: Network,
    /// What those outputs mean.
    pub distribution: Distribution,
    /// The policy's memory, if it has one.
    pub gru: Option<Gru>,
    settings: ActorCriticSettings,
    log_std: Parameters,
    actor_pass: Pass,
    critic_pass: Option<Pass>,
    gru_pass: Option<GruPass>,
}

impl ActorCritic {
    /// Fresh networks for rows of `features` numbers.
    pub fn new(
        common: &Settings,
        features: usize,
        actions: &ActionSpace,
        size: BatchSize,
        device: Device,
        random: &mut Random,
    ) -> Self {
        let settings: ActorCriticSettings = common.part();
        let (units, rows) = (settings.gru_units, size.sequences * size.steps);
        let inputs = features + units;
        let outputs = actions.scores() + usize::from(settings.shared_trunk);
        let actor = Shape::new(inputs, &common.hidden, outputs, common.activation);
        let critic = (!settings.shared_trunk)
            .then(|| Shape::new(inputs, &settings.critic_hidden, 1, settings.critic_activation));
        let (distribution, log_std) = match actions.branches() {
            Some(branches) => (Distribution::Categorical { branches }, Vec::new()),
            None => {
                let log_std = vec![settings.initial_std.ln(); actions.width()];
                (Distribution::Gaussian { log_std: log_std.clone() }, log_std)
            }
        };

        let actor_values = actor.draw(common.init_scale, 0.01, random);
        let critic_values =
            critic.as_ref().map_or(Vec::new(), |shape| shape.draw(common.init_scale, 1.0, random));
        let gru_values = Gru::draw(features, units, random);
        let values = [&actor_values[..], &critic_values, &log_std, &gru_values].concat();
        let parameters = Parameters::new(&values, device);
        let gru = (units > 0).then(|| {
            let own = parameters.part(values.len() - gru_values.len(), gru_values.len());
            Gru::new(features, units, own)
        });
        let actor = Network { shape: actor, parameters: parameters.part(0, actor_values.len()) };
        let critic_pass = critic.map(|shape| {
            let parameters = parameters.part(actor_values.len(), critic_values.len());
            Network { shape, parameters }.pass(rows)
        });
        Self {
            log_std: parameters.part(actor_values.len() + critic_values.len(), log_std.len()),
            actor_pass: actor.pass(rows),
            critic_pass,
            gru_pass: gru.as_ref().map(|gru| gru.pass(size.sequences, size.steps)),
            parameters,
            actor,
            gru,
            distribution,
            settings,
        }
    }

    /// Brings [`Self::distribution`] up to date with the parameters.
    pub fn refresh(&mut self) {
        if let Distribution::Gaussian { log_std } = &mut self.distribution {
            *log_std = self.log_std.to_vec();
        }
    }

    /// Appends the value of each row of `inputs`, which have the GRU's state joined to them.
    pub fn values(&mut self, inputs: &[f32], values: &mut Vec<f32>) {
        let width = self.actor.shape.inputs();
        let pass = self.critic_pass.as_mut().unwrap_or(&mut self.actor_pass);
        let rows = pass.rows();
        for inputs in inputs.chunks(rows * width) {
            let outputs = pass.forward(inputs);
            let last_columns =
                outputs.chunks_exact(outputs.len() / rows).map(|row| row[row.len() - 1]);
            values.extend(last_columns.take(inputs.len() / width));
        }
    }

    /// Sets the parameters' gradient to that of the mean over `batch` of
    /// `objective + value_weight * (value - return)² - entropy_weight * entropy`.
    ///
    /// Given a row and its action's present log-probability, `objective` returns the actor's loss
    /// and its derivative by that log-probability.
    pub fn gradient(
        &mut self,
        batch: &Minibatch,
        objective: impl Fn(usize, f32) -> (f32, f32),
        progress: &mut Progress,
    ) {
        self.refresh();
        let ActorCriticSettings { value_weight, entropy_weight, .. } = self.settings;
        let (rows, width) = (batch.returns.len(), self.actor.shape.outputs());
        let share = 1.0 / rows as f32;

        let inputs = match &mut self.gru_pass {
            Some(gru) => gru.forward(&batch.inputs, &batch.memories, &batch.restarts),
            None => &batch.inputs,
        };
        let outputs = self.actor_pass.forward(inputs);
        let mut by_outputs = vec![0.0; outputs.len()];
        let mut by_log_std = vec![0.0; self.log_std.values.numel()];
        let (mut actor_loss, mut entropy) = (0.0, 0.0);
        for (row, action) in batch.actions.chunks_exact(batch.actions.len() / rows).enumerate() {
            let span = row * width..(row + 1) * width;
            let likelihood = self.distribution.likelihood(&outputs[span.clone()], action);
            let (loss, slope) = objective(row, likelihood.log_prob);
            let by = Likelihood { log_prob: slope * share, entropy: -entropy_weight * share };
            self.distribution.gradient(
                &outputs[span.clone()],
                action,
                by,
                &mut by_outputs[span],
                &mut by_log_std,
            );
            actor_loss += loss * share;
            entropy += likelihood.entropy * share;
        }
        progress.record(Metric::ActorLoss, actor_loss);
        progress.record(Metric::Entropy, entropy);

        let mut regress = |values: &[f32]| {
            let errors = values.iter().zip(&batch.returns).map(|(value, target)| value - target);
            progress.record_values(
                errors.clone().map(|error| error * error * share).sum(),
                &values[..rows],
            );
            errors.map(|error| 2.0 * value_weight * share * error).collect::<Vec<f32>>()
        };
        if let Some(critic) = &mut self.critic_pass {
            let mut by_values = regress(critic.forward(inputs));
            by_values.resize(critic.rows(), 0.0);
            critic.backward(&by_values, Gradient::Replace);
        } else {
            let values: Vec<f32> = outputs.chunks_exact(width).map(|row| row[width - 1]).collect();
            for (row, by_value) in by_outputs.chunks_exact_mut(width).zip(regress(&values)) {
                row[width - 1] = by_value;
            }
        }
        self.actor_pass.backward(&by_outputs, Gradient::Replace);
        if !by_log_std.is_empty() {
            write(&mut self.log_std.gradient, &by_log_std);
        }
        if let Some(gru) = &mut self.gru_pass {
            let mut by_inputs = self.actor_pass.input_gradient().to_vec();
            if let Some(critic) = &mut self.critic_pass {
                by_inputs.iter_mut().zip(critic.input_gradient()).for_each(|(sum, by)| *sum += by);
            }
            gru.backward(&by_inputs, &batch.restarts);
        }
    }
}
