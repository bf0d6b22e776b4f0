//! `haltere-train`, to which `haltere train` hands over: arguments and printing.

/// Like `eprintln!`, but no name commands the terminal, and the work goes on if nobody is reading.
macro_rules! say {
    ($($argument:tt)*) => {
        _ = writeln!(std::io::stderr(), "{}", haltere_compiler::printable(&format!($($argument)*)))
    };
}

mod shrink_command;

use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Parser;
use haltere_sim::Task;
use haltere_train::progress::Metric;
use haltere_train::{Ending, Error, Run, Session, Sources, Start, Summary};
use haltere_train_arguments::{Shrink, Train};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// The commands of `haltere` that need libtorch.
#[derive(Parser)]
#[command(name = "haltere-train", bin_name = "haltere", version)]
enum Command {
    Train(Train),
    Shrink(Shrink),
}

fn main() -> ExitCode {
    haltere_api::hide_caught_panics();
    let result = match Command::parse() {
        Command::Train(arguments) => train(arguments),
        Command::Shrink(arguments) => shrink_command::run(arguments),
    };
    result.unwrap_or_else(|error| {
        say!("error: {error}");
        if let Some(hint) = error.hint() {
            say!("hint: {hint}");
        }
        ExitCode::FAILURE
    })
}

fn train(arguments: Train) -> Result<ExitCode, Error> {
    let Train {
        env,
        out,
        algo,
        seed,
        steps,
        stop_at,
        config,
        mut set,
        env_set,
        fault,
        resume,
        overwrite,
        json,
    } = arguments;
    let flags = [("algorithm", algo), ("seed", seed), ("steps", steps), ("stop_at", stop_at)];
    set.extend(flags.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value?))));
    set.extend((!fault.is_empty()).then(|| format!("faults={}", fault.join(","))));
    let start = match (resume, overwrite) {
        (true, _) => Start::Resume,
        (_, true) => Start::Overwrite,
        _ => Start::New,
    };

    let stop = stop_on_signals();

    let task = Task::new(&env, &env_set)?;
    let mut run =
        Run::open(&task, &Sources { file: config, overrides: set, env_set }, &out, start)?;
    if let Some(caveat) = run.session().task().caveat() {
        say!("note: {caveat}");
    }
    let mut display = Display::new(run.session());
    let summary = run.train(|session| {
        display.show(session);
        if stop.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    display.bar.finish_and_clear();

    let summary = summary?;
    let text = if json {
        serde_json::to_string(&summary).expect("it is plain data")
    } else {
        describe(&summary)
    };
    // The files are written, and a reader that has gone away wants no more.
    let _ = writeln!(std::io::stdout(), "{}", haltere_compiler::printable(&text));
    summary.fault_note.inspect(|faults| say!("note: {faults}"));
    if summary.ending == Ending::Interrupted {
        say!("interrupted: add --resume to the same command to continue");
        return Ok(ExitCode::from(INTERRUPTED));
    }
    if !run.session().rows().iter().any(|row| row.values.contains_key(&Metric::CriticLoss)) {
        say!("note: the run ended before its first update, so the policy is untrained");
    } else if summary.best_steps == 0 {
        say!("note: no evaluation was better than the untrained policy's, so that is the one kept");
    }
    Ok(ExitCode::SUCCESS)
}

/// The first signal asks for a clean stop. A second ends the program at once, which is safe
/// because files are replaced whole. Hang-ups are left alone, so that `nohup` works.
fn stop_on_signals() -> Arc<AtomicBool> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, INTERRUPTED.into(), stop.clone())
            .and_then(|_| flag::register(signal, stop.clone()))
            .expect("these signals can be caught");
    }
    stop
}

fn describe(summary: &Summary) -> String {
    let Summary {
        task, algorithm, steps, train_seconds, mean_return, unseen_return, policy, ..
    } = summary;
    let success =
        summary.success_rate.map(|rate| format!(", {:.0}% of which succeed", 100.0 * rate));
    format!(
        "trained {algorithm} on {task} for {steps} steps in {train_seconds:.2} s\n\
         mean return {mean_return:.1} at step {}, and {unseen_return:.1} on unseen episodes{}\n\
         wrote {policy}, with report.html beside it",
        summary.best_steps,
        success.unwrap_or_default(),
    )
}

/// A progress bar on a terminal. In a log, a line for each fifth of the run.
struct Display {
    bar: ProgressBar,
    fifths: u64,
}

impl Display {
    fn new(session: &Session) -> Self {
        let style = ProgressStyle::with_template(
            "{prefix} {wide_bar} {human_pos}/{human_len} steps, {eta} left, {msg}",
        );
        let bar = ProgressBar::new(session.settings().steps())
            .with_style(style.expect("the template is valid"))
            .with_prefix(format!("{} on {}", session.settings().algorithm(), session.task().name()))
            .with_position(session.steps());
        bar.reset_eta();
        Self { bar, fifths: 5 * session.steps() / session.settings().steps() }
    }

    fn show(&mut self, session: &Session) {
        let best = format!("best return {:.1}", session.best().mean_return);
        let fifths = 5 * session.steps() / session.settings().steps();
        if fifths > self.fifths && !std::io::stderr().is_terminal() {
            say!("step {}: {best}", session.steps());
        }
        self.fifths = fifths;
        self.bar.set_message(best);
        self.bar.set_position(session.steps());
    }
}
