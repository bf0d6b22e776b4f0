//! What `haltere learn` prints.

use haltere_learn::{Exploration, FeatureSet, Rule, Settings, Status};
use haltere_sim::{Evaluation, Task};
use serde_json::json;

use super::curve;
use super::practice::Practice;

pub struct Report<'a> {
    pub task: &'a Task,
    pub device: String,
    pub settings: Settings,
    /// Of the learner and the policy's scratch together.
    pub ram_bytes: usize,
    pub before: Evaluation,
    pub after: Evaluation,
    pub practice: Practice,
    pub status: Status,
    pub saved: bool,
}

impl Report<'_> {
    /// The mean return of the episodes spent learning: the price of exploring and of trials.
    fn return_while_learning(&self) -> Option<f64> {
        let episodes = &self.practice.episodes;
        let total: f64 = episodes.iter().map(|episode| episode.total_reward).sum();
        (!episodes.is_empty()).then(|| total / episodes.len() as f64)
    }

    fn learner(&self) -> String {
        let Settings { rule, features, exploration, step_size, discount, .. } = &self.settings;
        let rule = match rule {
            Rule::Q => "Q-learning".into(),
            Rule::DoubleQ => "double Q".into(),
            Rule::Sarsa => "Sarsa".into(),
            Rule::ExpectedSarsa => "expected Sarsa".into(),
            Rule::SarsaLambda(lambda) => format!("true online Sarsa({lambda})"),
            Rule::ActorCritic(_) => "actor-critic".into(),
        };
        let features = match features {
            FeatureSet::Grid(_) => "a table".into(),
            FeatureSet::Tiles(tiling) => format!("{} tilings", tiling.tilings),
            FeatureSet::Fourier(order) => format!("a Fourier basis of order {order}"),
            FeatureSet::Hidden(width) => format!("{width} hidden units"),
            FeatureSet::Custom(_) => "the firmware's features".into(),
        };
        let exploration = match exploration {
            Exploration::Epsilon(epsilon) => format!("ε {epsilon}"),
            Exploration::Boltzmann(temperature) => format!("Boltzmann {temperature}"),
            Exploration::Pursuit(rate) => format!("pursuit {rate}"),
            Exploration::Vdbe(sigma) => format!("VDBE {sigma}"),
            Exploration::Bmc(strength) => format!("ε-BMC {strength}"),
        };
        format!("{rule} on {features}, α {step_size}, γ {discount}, {exploration}")
    }

    pub fn json(&self) -> serde_json::Value {
        let mut report = json!({
            "env": self.task.name(),
            "device": self.device,
            "policy": self.settings.adaptation.map(|it| format!("{:08x}", it.policy)),
            "learner": self.learner(),
            "settings": self.settings,
            "ram_bytes": self.ram_bytes,
            "steps": self.practice.steps,
            "solved": self.practice.solved,
            "return_before": self.before.mean_return(),
            "return_after": self.after.mean_return(),
            "return_while_learning": self.return_while_learning(),
            "faults": self.after.faults(),
            "faults_before": self.before.faults(),
            "faults_while_learning": self.practice.faults,
            "adopted": self.status.adopted,
            "evidence": self.status.evidence,
            "saved": self.saved,
            "episodes": self.practice.episodes,
        });
        if let Some(rate) = self.after.success_rate() {
            report["success_rate"] = json!(rate);
        }
        report
    }

    pub fn text(&self) -> String {
        let Practice { episodes, steps, faults, solved } = &self.practice;
        let start = match self.settings.adaptation {
            Some(adaptation) => format!("adapting policy {:08x}", adaptation.policy),
            None => "from scratch".into(),
        };
        let ending = if *solved { ", and reached its goal" } else { "" };
        let mut lines = vec![
            format!(
                "{} on {}, {start}, in {} bytes of RAM",
                self.task.name(),
                self.device,
                self.ram_bytes
            ),
            self.learner(),
            format!("learned for {steps} steps in {} episodes{ending}", episodes.len()),
        ];
        lines.extend(curve::sparkline(episodes));
        lines.extend(
            self.return_while_learning().map(|mean| format!("return while learning {mean:.2}")),
        );
        lines.extend(
            (*faults > 0).then(|| format!("the guard disarmed {faults} of those episodes")),
        );
        for (label, evaluation) in [("before", &self.before), ("after ", &self.after)] {
            let faults = evaluation.describe_faults(self.task).map(|it| format!("; {it}"));
            let (mean, faults) = (evaluation.mean_return(), faults.unwrap_or_default());
            lines.push(format!("return {label} {mean:.2}{faults}"));
        }
        lines.extend(self.status.evidence.map(|evidence| match self.status.adopted {
            true => format!(
                "the adaptation is in use: its trials beat the flashed policy's (t = {:.1})",
                evidence.t
            ),
            false => format!(
                "the flashed policy stays in use: the adaptation has not beaten it (t = {:.1})",
                evidence.t
            ),
        }));
        if *steps == 0 && self.status.adopted && self.status.evidence.is_some() {
            lines.push("those trials ran on the plant as it was then: if it has changed or been repaired, learn again or run `haltere forget`".into());
        }
        lines.extend(self.saved.then(|| "saved on the device: --resume goes on from here".into()));
        lines.join("\n")
    }
}
