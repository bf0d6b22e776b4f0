//! The table of boards. The build, the set-up, the emulated devices, `haltere doctor`, `haltere new`
//! and the boards' own crates all read it, so a new board is its crate and an entry here.
#![no_std]

/// Every board, in the order that messages list them.
pub const BOARDS: &[Board] = &[
    Board {
        name: "qemu-m4",
        device: "qemu:m4",
        target: "thumbv7em-none-eabihf",
        emulator: Emulator::Qemu { program: "qemu-system-arm", arguments: "-machine mps2-an386" },
        slots: Slots { address: 0x2100_0000, policy_bytes: 4 << 20, learned_bytes: 512 << 10 },
        most_code_bytes: 160 << 10,
        small_crates: &[],
        template: Some(Template {
            about: "QEMU's Cortex-M4F, which needs no hardware",
            aliases: &[],
            running: "That starts QEMU, which prints the name of its serial port.",
        }),
    },
    Board {
        name: "qemu-m0",
        device: "qemu:m0",
        target: "thumbv6m-none-eabi",
        emulator: Emulator::Qemu { program: "qemu-system-arm", arguments: "-machine microbit" },
        slots: Slots { address: 0x0002_0000, policy_bytes: 54 << 10, learned_bytes: 10 << 10 },
        most_code_bytes: 128 << 10,
        small_crates: &["haltere-agent", "haltere-learn"],
        template: None,
    },
    Board {
        name: "qemu-rv32",
        device: "qemu:rv32",
        target: "riscv32imc-unknown-none-elf",
        emulator: Emulator::Qemu {
            program: "qemu-system-riscv32",
            arguments: "-machine virt -bios none -m 32M -cpu rv32,a=off,f=off,d=off",
        },
        slots: Slots { address: 0x8100_0000, policy_bytes: 4 << 20, learned_bytes: 512 << 10 },
        most_code_bytes: 192 << 10,
        small_crates: &[],
        template: None,
    },
    Board {
        name: "stm32f4",
        device: "renode:stm32f4",
        target: "thumbv7em-none-eabihf",
        emulator: Emulator::Renode {
            platform: include_str!("stm32f405.repl"),
            vector_table: 0x0800_0000,
            uart: "usart2",
        },
        slots: Slots { address: 0x0804_0000, policy_bytes: 256 << 10, learned_bytes: 128 << 10 },
        most_code_bytes: 160 << 10,
        small_crates: &[],
        template: Some(Template {
            about: "An STM32F405, on embassy-stm32",
            aliases: &["stm32f405"],
            running: "That installs it through a debug probe, with [probe-rs](https://probe.rs). The link \
                      is a 3.3 V serial\nadapter on PA2 (the chip's TX) and PA3 (its RX). This board's \
                      support has run only in emulation.",
        }),
    },
];

/// A board, and the emulator that stands in for it.
#[derive(Debug, PartialEq, Eq)]
pub struct Board {
    /// Its folder in `firmware/boards`. Its crate and its firmware are `haltere-NAME`.
    pub name: &'static str,
    /// What `--device` calls it.
    pub device: &'static str,
    /// Its Rust target.
    pub target: &'static str,
    /// What runs its firmware.
    pub emulator: Emulator,
    /// Where it keeps policies and learned state.
    pub slots: Slots,
    /// The most code and data that its firmware may have. More fails the build.
    pub most_code_bytes: u32,
    /// Crates that are optimised for size, to keep within that.
    pub small_crates: &'static [&'static str],
    /// Present if `templates/NAME` has a project for it.
    pub template: Option<Template>,
}

/// A program that runs a board's firmware.
#[derive(Debug, PartialEq, Eq)]
pub enum Emulator {
    /// With the link on its first UART.
    Qemu {
        /// The one for this architecture.
        program: &'static str,
        /// Those that choose the machine, with spaces between.
        arguments: &'static str,
    },
    /// With the very firmware that the chip runs.
    Renode {
        /// The text of its `.repl` file.
        platform: &'static str,
        /// The address that the core starts from.
        vector_table: u32,
        /// The platform's name for the link's UART.
        uart: &'static str,
    },
}

/// Two slots for policies, and then two for learned state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slots {
    /// Where the first is in the address space.
    pub address: u32,
    /// The size of each for policies.
    pub policy_bytes: u32,
    /// The size of each for learned state.
    pub learned_bytes: u32,
}

impl Slots {
    /// The size of all four.
    pub const fn bytes(self) -> u32 {
        2 * (self.policy_bytes + self.learned_bytes)
    }
}

/// What `haltere new` says of a board.
#[derive(Debug, PartialEq, Eq)]
pub struct Template {
    /// A line for its help.
    pub about: &'static str,
    /// What `--board` takes beside the board's name and its device's.
    pub aliases: &'static [&'static str],
    /// What `cargo run` does in the project, for its README.
    pub running: &'static str,
}

/// The board of this name, for a constant. Any other name does not compile.
pub const fn named(name: &str) -> &'static Board {
    let mut index = 0;
    while !BOARDS[index].name.eq_ignore_ascii_case(name) {
        index += 1;
    }
    &BOARDS[index]
}
