//! One module a command, each with its `Args` and a `run`.

mod arm;
mod compile;
mod completions;
mod doctor;
mod flash;
mod forget;
mod infer;
pub mod inspect;
mod install_trainer;
pub mod learn;
mod library;
mod log;
mod new;
pub mod run;
pub mod status;
mod train;

use clap::Subcommand;
use haltere_api::Result;

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Command {
    Train(haltere_train_arguments::Train),
    Shrink(haltere_train_arguments::Shrink),
    Compile(compile::Args),
    Inspect(inspect::Args),
    Infer(infer::Args),
    Flash(flash::Args),
    Run(run::Args),
    Learn(learn::Args),
    Forget(forget::Args),
    Log(log::Args),
    Status(status::Args),
    Arm(arm::ArmArgs),
    Disarm(arm::DisarmArgs),
    Library(library::Args),
    New(new::Args),
    Doctor(doctor::Args),
    InstallTrainer(install_trainer::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, arguments: &[std::ffi::OsString]) -> Result<()> {
        match self {
            Self::Train(_) | Self::Shrink(_) => train::hand_over(arguments),
            Self::Compile(args) => compile::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Infer(args) => infer::run(args),
            Self::Flash(args) => flash::run(args),
            Self::Run(args) => run::run(args),
            Self::Status(args) => status::run(args),
            Self::Arm(args) => arm::arm(args),
            Self::Disarm(args) => arm::disarm(args),
            Self::Learn(args) => learn::run(args),
            Self::Forget(args) => forget::run(args),
            Self::Log(args) => log::run(args),
            Self::Library(args) => library::run(args),
            Self::New(args) => new::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::InstallTrainer(args) => install_trainer::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
