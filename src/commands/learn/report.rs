//! What `haltere learn` prints.

use haltere_api::learn::{Training, curve};
use haltere_api::{DeviceName, LearnReport};
use haltere_learn::{Exploration, FeatureSet, Rule, Settings};
use serde_json::json;

fn learner(settings: &Settings) -> String {
    let Settings { rule, features, exploration, step_size, discount, .. } = settings;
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

/// What `learn --json` prints.
pub fn json(report: &LearnReport, device: &DeviceName) -> serde_json::Value {
    let mut object = json!({
        "env": report.task.name(),
        "device": device.to_string(),
        "policy": report.settings.adaptation.map(|it| format!("{:08x}", it.policy)),
        "learner": learner(&report.settings),
        "settings": report.settings,
        "ram_bytes": report.ram_bytes,
        "steps": report.training.steps,
        "solved": report.training.solved,
        "return_before": report.before.mean_return(),
        "return_after": report.after.mean_return(),
        "return_while_learning": report.training.mean_return(),
        "faults": report.after.faults(),
        "faults_before": report.before.faults(),
        "faults_while_learning": report.training.faults,
        "adopted": report.status.adopted,
        "evidence": report.status.evidence,
        "saved": matches!(report.saved, Ok(true)),
        "episodes": report.training.episodes,
    });
    if let Some(rate) = report.after.success_rate() {
        object["success_rate"] = json!(rate);
    }
    object
}

/// What `learn` prints.
pub fn text(report: &LearnReport, device: &DeviceName) -> String {
    let Training { episodes, steps, faults, solved } = &report.training;
    let start = match report.settings.adaptation {
        Some(adaptation) => format!("adapting policy {:08x}", adaptation.policy),
        None => "from scratch".into(),
    };
    let ending = if *solved { ", and reached its goal" } else { "" };
    let mut lines = vec![
        format!(
            "{} on {}, {start}, in {} bytes of RAM",
            report.task.name(),
            device,
            report.ram_bytes
        ),
        learner(&report.settings),
        format!("learned for {steps} steps in {} episodes{ending}", episodes.len()),
    ];
    lines.extend(curve::sparkline(episodes));
    lines.extend(
        report.training.mean_return().map(|mean| format!("return while learning {mean:.2}")),
    );
    lines.extend((*faults > 0).then(|| format!("the guard disarmed {faults} of those episodes")));
    for (label, evaluation) in [("before", &report.before), ("after ", &report.after)] {
        let faults = evaluation.describe_faults(&report.task).map(|it| format!("; {it}"));
        let (mean, faults) = (evaluation.mean_return(), faults.unwrap_or_default());
        lines.push(format!("return {label} {mean:.2}{faults}"));
    }
    lines.extend(report.status.evidence.map(|evidence| match report.status.adopted {
        true => format!(
            "the adaptation is in use: its trials beat the flashed policy's (t = {:.1})",
            evidence.t
        ),
        false => format!(
            "the flashed policy stays in use: the adaptation has not beaten it (t = {:.1})",
            evidence.t
        ),
    }));
    if *steps == 0 && report.status.adopted && report.status.evidence.is_some() {
        lines.push("those trials ran on the plant as it was then: if it has changed or been repaired, learn again or run `haltere forget`".into());
    }
    lines.extend(
        matches!(report.saved, Ok(true))
            .then(|| "saved on the device: --resume goes on from here".into()),
    );
    lines.join("\n")
}
