//! `haltere inspect`: what a policy reads, does and costs.

use std::path::PathBuf;

use haltere_api::{Channel, Check, Cost, Cpu, Image, Inspection, Policy, Result};
use serde_json::json;

use crate::policy::PolicyOptions;
use crate::task::OptionalTask;

/// Show what a policy reads and commands, and its flash, RAM and cycles
#[derive(clap::Args)]
#[command(after_help = "Examples:
  haltere inspect policy.hlt
  haltere inspect policy.onnx --json")]
pub struct Args {
    /// An image, or an ONNX file, for which the cost of each precision is shown too
    policy: PathBuf,
    /// The chip whose cycles are modelled
    #[arg(long, default_value = "m4", value_parser = ["m4"], ignore_case = true)]
    cpu: String,
    #[command(flatten)]
    task: OptionalTask,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: PolicyOptions,
}

/// Everything that is shown.
struct Report<'a> {
    image: &'a Image<'a>,
    check: Option<&'a Check>,
    found: Inspection,
}

pub fn run(args: Args) -> Result<()> {
    let policy = Policy::open(&args.policy, &args.options.read()?, args.task.open()?.as_ref())?;
    let text = if args.json { json(&policy)?.to_string() } else { text(&policy)? };
    Ok(outln!("{text}")?)
}

fn report(policy: &Policy) -> Result<Report<'_>> {
    let found = haltere_api::inspect(policy, Cpu::M4)?;
    Ok(Report { image: policy.image(), check: policy.check(), found })
}

/// What `inspect --json` prints.
pub fn json(policy: &Policy) -> Result<serde_json::Value> {
    Ok(report(policy)?.json("m4"))
}

/// What `inspect` prints.
pub fn text(policy: &Policy) -> Result<String> {
    Ok(report(policy)?.text())
}

impl Report<'_> {
    fn commands(&self) -> impl Iterator<Item = &[f32]> {
        self.image.commands().chunks(self.image.actions().len().max(1))
    }

    fn json(&self, cpu: &str) -> serde_json::Value {
        let Self { image, found: Inspection { cost, .. }, .. } = self;
        let precisions = self.found.precisions.iter().map(|(precision, cost)| {
            let Cost { flash_bytes, ram_bytes, worst_case_cycles, .. } = cost;
            let cost = json!({
                "flash_bytes": flash_bytes,
                "ram_bytes": ram_bytes,
                "worst_case_cycles": worst_case_cycles,
            });
            (precision.to_string(), cost)
        });
        json!({
            "id": format!("{:08x}", image.id()),
            "precision": self.found.precision,
            "needs": image.needs().names().collect::<Vec<_>>(),
            "mapping": image.mapping(),
            "period_us": image.period_us(),
            "observations": image.observations().collect::<Vec<_>>(),
            "actions": image.actions().collect::<Vec<_>>(),
            "follows": image.actions().map(|it| it.follow).collect::<Vec<_>>(),
            "constants": image.constants().collect::<std::collections::BTreeMap<_, _>>(),
            "commands": self.commands().collect::<Vec<_>>(),
            "notes": self.found.notes,
            "cpu": cpu.to_lowercase(),
            "flash_bytes": cost.flash_bytes,
            "ram_bytes": cost.ram_bytes,
            "state_bytes": size_of::<f32>() * image.state_len(),
            "worst_case_cycles": cost.worst_case_cycles,
            "layers": cost.layers,
            "precisions": precisions.collect::<serde_json::Map<_, _>>(),
            "quantisation": self.check,
            "mean_return": self.found.mean_return,
        })
    }

    fn text(&self) -> String {
        let Self { image, found: Inspection { cost, .. }, .. } = self;
        let needs = image.needs().names().collect::<Vec<_>>().join(", ");
        let period = image.period_us().map(|us| format!("{} ms", f64::from(us) / 1e3));
        let mut summary = vec![
            format!("image: {:08x}, at {}", image.id(), self.found.precision),
            format!(
                "runtime features: {}",
                if needs.is_empty() { "none beyond the core" } else { &needs }
            ),
            format!("period: {}", period.as_deref().unwrap_or("not stated")),
            format!("flash: {} bytes", cost.flash_bytes),
            format!(
                "RAM: {} bytes, of which state {}",
                cost.ram_bytes,
                size_of::<f32>() * image.state_len()
            ),
            format!("step: at most {} modelled cycles on a Cortex-M4F", cost.worst_case_cycles),
        ];
        summary.extend(self.found.notes.iter().map(|note| one_line(note)));
        summary.extend(self.found.mean_return.map(|mean| format!("mean return: {mean:.1}")));

        let stated = |value: Option<f32>| value.map_or("-".into(), |value| value.to_string());
        let action = |(index, it): (usize, Channel)| {
            [channel((index, it)), vec![stated(it.safe), stated(it.max_rate)]].concat()
        };
        let follows = image.actions().filter_map(|action| {
            let it = action.follow?;
            let stop = match (it.holds, it.settle_us) {
                (false, _) => "its safe value",
                (true, 0) => "stays where measured",
                (true, _) => "settles to its safe value",
            };
            let pose = stated((it.ramp_us > 0).then_some(it.ramp_to));
            Some(vec![action.name.into(), it.observation.into(), pose, stop.into()])
        });
        let commands = self
            .commands()
            .enumerate()
            .map(|(choice, row)| vec![choice.to_string(), format!("{row:?}")]);
        let layers = cost.layers.iter().map(|it| {
            vec![
                it.label.clone(),
                it.operation.clone(),
                it.weight_bytes.to_string(),
                it.worst_case_cycles.to_string(),
            ]
        });
        let precisions = self.found.precisions.iter().map(|(precision, it)| {
            vec![
                precision.to_string(),
                it.flash_bytes.to_string(),
                it.ram_bytes.to_string(),
                it.worst_case_cycles.to_string(),
            ]
        });
        let mut sections = vec![
            summary.join("\n"),
            table(
                &["#", "observation", "unit", "range"],
                image.observations().enumerate().map(channel),
            ),
            table(
                &["#", "action", "unit", "range", "safe", "most change a second"],
                image.actions().enumerate().map(action),
            ),
            table(&["action", "follows", "ramps to", "after a fault"], follows),
            table(&["choice", "commands"], commands),
            table(&["layer", "operation", "weight bytes", "cycles"], layers),
            table(&["precision", "flash", "RAM", "cycles"], precisions),
        ];
        sections.push(match self.found.precisions.is_empty() {
            true => "Inspect the ONNX file to see what the other precisions would cost.".into(),
            false => "Calibration may keep sensitive layers of i8 at i16.".into(),
        });
        sections.retain(|section| !section.is_empty());
        sections.join("\n\n")
    }
}

fn channel((index, channel): (usize, Channel)) -> Vec<String> {
    let whole = if channel.discrete { ", whole" } else { "" };
    let range = match (channel.low, channel.high) {
        (f32::NEG_INFINITY, f32::INFINITY) => format!("any{whole}"),
        (low, high) => format!("{low} to {high}{whole}"),
    };
    vec![index.to_string(), channel.name.into(), channel.unit.into(), range]
}

/// An image's text must not break a table's lines.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Aligned columns, or nothing if there are no rows.
fn table(titles: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let titles = titles.iter().map(ToString::to_string).collect();
    let rows: Vec<Vec<String>> = std::iter::once(titles).chain(rows).collect();
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count().min(60)).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{:width$}", one_line(cell)));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    if rows.len() == 1 {
        String::new()
    } else {
        rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
