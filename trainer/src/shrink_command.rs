//! `haltere shrink`: arguments and printing.

use std::io::Write;
use std::process::ExitCode;

use haltere_api::CompileOptions;
use haltere_sim::Task;
use haltere_train::Error;
use haltere_train::run::replace_file;
use haltere_train::shrink::{Goal, Shrunk, Teacher, shrink};
use haltere_train_arguments::Shrink;

pub fn run(arguments: Shrink) -> Result<ExitCode, Error> {
    let Shrink { tolerance, max_cycles, max_flash, previous_action, seed, deterministic, .. } =
        arguments;
    let path = arguments.out.join("policy.onnx");
    let refusal = |message: String, hint: &str| Error::Setting { message, hint: hint.into() };
    if arguments.out.is_file() {
        return Err(refusal(
            format!("{} is a file", arguments.out.display()),
            "give --out a folder",
        ));
    }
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

    let healthy = Task::new(&arguments.env, &arguments.env_set)?;
    let task = healthy.clone().with_faults(&arguments.fault)?;
    let options = CompileOptions {
        spec: arguments.spec.as_deref().map(haltere_api::read_spec).transpose()?,
        output: arguments.output.clone(),
        deterministic,
        ..CompileOptions::default()
    };
    let mut teacher = Teacher::open(&arguments.policy, &options, &healthy)?;
    teacher.notes.iter().chain(&task.caveat()).for_each(|note| say!("note: {note}"));

    let goal = Goal {
        tolerance,
        max_cycles,
        max_flash,
        history: arguments.history.into(),
        previous_action,
        effort: arguments.effort.map(usize::from),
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

    std::fs::create_dir_all(&arguments.out).map_err(|cause| Error::File {
        verb: "create",
        path: arguments.out.clone(),
        cause,
    })?;
    replace_file(&arguments.out, "policy.onnx", &shrunk.onnx)?;

    if !shrunk.student.kept_return {
        say!("note: nothing within the budget keeps the return, so this is the best that fits");
    }
    let text = if arguments.json {
        serde_json::to_string(&shrunk).expect("it is plain data")
    } else {
        format!("{}\nwrote {}", describe(&shrunk), path.display())
    };
    let _ = writeln!(std::io::stdout(), "{}", haltere_compiler::printable(&text));
    shrunk.fault_note.inspect(|faults| say!("note: with the student, {faults}"));
    Ok(ExitCode::SUCCESS)
}

fn describe(shrunk: &Shrunk) -> String {
    let Shrunk {
        student, mean_return, teacher_return, teacher_cycles, teacher_flash_bytes, ..
    } = shrunk;
    let [before, after] = [shrunk.teacher_success_rate, shrunk.success_rate]
        .map(|rate| rate.map(|rate| format!(", {:.0}% success", 100.0 * rate)).unwrap_or_default());
    format!(
        "teacher: mean return {teacher_return:.1}{before}, {teacher_cycles} modelled cycles, {teacher_flash_bytes} bytes\n\
         student: mean return {mean_return:.1}{after}, {} modelled cycles, {} bytes, hidden layers {:?}",
        student.worst_case_cycles, student.flash_bytes, student.hidden,
    )
}
