//! `haltere shrink`: arguments and printing.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use haltere_compiler::{Options, Spec};
use haltere_sim::Task;
use haltere_train::run::replace_file;
use haltere_train::shrink::{Goal, Shrunk, Teacher, shrink};
use haltere_train::{Error, export};

#[derive(clap::Args)]
pub struct Shrink {
    /// An ONNX file or a policy image
    policy: PathBuf,
    /// The task, such as Pendulum-v1
    #[arg(long)]
    env: String,
    /// Change one of the task's parameters
    #[arg(long, value_name = "KEY=VALUE")]
    env_set: Vec<String>,
    /// The folder for policy.onnx
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// The share of the return that may be lost
    #[arg(long, value_name = "SHARE", default_value = "0.015", value_parser = share)]
    tolerance: f64,
    /// The most modelled cycles for a step on a Cortex-M4, at f32
    #[arg(long, value_name = "N")]
    max_cycles: Option<u64>,
    /// The largest image, at f32
    #[arg(long, value_name = "BYTES")]
    max_flash: Option<usize>,
    /// How many steps the student reads; raise it for a teacher with memory
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u8).range(1..=64))]
    history: u8,
    /// Let the student read its previous action too
    #[arg(long)]
    previous_action: bool,
    /// Fixes every random number
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// What the exporter left out, as for `haltere compile`
    #[arg(long, value_name = "FILE.toml")]
    spec: Option<PathBuf>,
    /// The graph output that holds the action
    #[arg(long, value_name = "NAME")]
    output: Option<String>,
    /// Take the most likely action of a graph that samples its action
    #[arg(long)]
    deterministic: bool,
    /// Replace DIR/policy.onnx
    #[arg(long)]
    overwrite: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a number from 0 to 1, such as 0.05")
}

pub fn run(arguments: Shrink) -> Result<ExitCode, Error> {
    let Shrink { tolerance, max_cycles, max_flash, previous_action, seed, deterministic, .. } =
        arguments;
    let path = arguments.out.join("policy.onnx");
    let refusal = |message: String, hint: &str| Error::Setting { message, hint: hint.into() };
    if let Ok(existing) = path.canonicalize() {
        if arguments.policy.canonicalize().is_ok_and(|teacher| teacher == existing) {
            return Err(refusal(
                format!("{} is the policy to shrink", path.display()),
                "choose another --out",
            ));
        }
        if !arguments.overwrite {
            return Err(refusal(
                format!("{} already exists", path.display()),
                "pass --overwrite, or choose another --out",
            ));
        }
    }

    let task = Task::new(&arguments.env, &arguments.env_set)?;
    let spec = arguments
        .spec
        .as_deref()
        .map(Spec::read)
        .transpose()
        .map_err(|error| refusal(error.to_string(), error.hint()))?;
    let options = Options {
        spec: spec.as_ref(),
        output: arguments.output.as_deref(),
        deterministic,
        ..Options::default()
    };
    let mut teacher = Teacher::open(&arguments.policy, &options, &task)?;
    teacher.notes.iter().for_each(|note| say!("note: {note}"));

    let goal = Goal {
        tolerance,
        max_cycles,
        max_flash,
        history: arguments.history.into(),
        previous_action,
        seed,
    };
    let shrunk = shrink(&mut teacher, &task, goal, |student| {
        let verdict = if student.kept_return {
            "keeps the return".into()
        } else {
            format!("earns {:.3} less", student.shortfall)
        };
        say!("hidden {:?}, {} cycles: {verdict}", student.hidden, student.worst_case_cycles);
    })?;
    let onnx = export(&shrunk.student.policy, &task)?;
    std::fs::create_dir_all(&arguments.out).map_err(|cause| Error::File {
        verb: "create",
        path: arguments.out.clone(),
        cause,
    })?;
    replace_file(&arguments.out, "policy.onnx", &onnx)?;

    if !shrunk.student.kept_return {
        say!("note: nothing within the budget keeps the return, so this is the best that fits");
    }
    let text = if arguments.json {
        serde_json::to_string(&shrunk).expect("it is plain data")
    } else {
        format!("{}\nwrote {}", describe(&shrunk), path.display())
    };
    let _ = writeln!(std::io::stdout(), "{text}");
    Ok(ExitCode::SUCCESS)
}

fn describe(shrunk: &Shrunk) -> String {
    let Shrunk {
        student, mean_return, teacher_return, teacher_cycles, teacher_flash_bytes, ..
    } = shrunk;
    format!(
        "teacher: mean return {teacher_return:.1}, {teacher_cycles} modelled cycles, {teacher_flash_bytes} bytes\n\
         student: mean return {mean_return:.1}, {} modelled cycles, {} bytes, hidden layers {:?}",
        student.worst_case_cycles, student.flash_bytes, student.hidden,
    )
}
