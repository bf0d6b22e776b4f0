//! Arming and disarming over a serial port, on a mock robot that can go wrong.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use haltere_agent::{Agent, Change, Config, Port, RamFlash, Slots, Watched, link_buffer_len};
use haltere_control::{Clock, ControlLoop, Mode, Robot, Tolerance};
use haltere_runtime::{Channel, Interface};
use serialport::{SerialPort, TTYPort};

use crate::flash::{wait_until, with_images};
use crate::support::{Sandbox, in_project};

#[derive(Default)]
struct Switches {
    tx_cut: AtomicBool,
    chatters: AtomicBool,
    clock_stopped: AtomicBool,
    /// An erase does not end while this is set.
    erase_held: AtomicBool,
    erasing: AtomicBool,
    armed: AtomicBool,
    ever_armed: AtomicBool,
    ended: AtomicBool,
    now_us: AtomicU32,
    received: Mutex<Vec<u8>>,
}

struct Pendulum(Arc<Switches>);

impl Robot for Pendulum {
    fn interface(&self) -> Interface<'static> {
        const TORQUE: Channel = Channel::continuous("torque", "", -2.0, 2.0).with_max_rate(0.5);
        Interface { actions: &[TORQUE], ..haltere_envs::Pendulum::INTERFACE }
    }

    fn sense(&mut self, observation: &mut [f32], now_us: u32) -> Option<u32> {
        observation.copy_from_slice(&[0.8, 0.6, 0.0]);
        Some(now_us)
    }

    fn actuate(&mut self, _: &[f32]) {}
}

impl Clock for Pendulum {
    fn now_us(&self) -> u32 {
        self.0.now_us.load(SeqCst)
    }
}

struct Uart(TTYPort, Arc<Switches>);

impl Port for Uart {
    fn read(&mut self) -> Option<u8> {
        let mut byte = [0];
        self.0.read_exact(&mut byte).ok()?;
        self.1.received.lock().unwrap().extend(byte);
        Some(byte[0])
    }

    fn write(&mut self, bytes: &[u8]) -> usize {
        if self.1.tx_cut.load(SeqCst) { bytes.len() } else { self.0.write(bytes).unwrap_or(0) }
    }
}

fn run_firmware(mut uart: Uart, image: Vec<u8>, host_timeout_us: Option<u32>) {
    let switches = uart.1.clone();
    let (mut flash, mut memory) = (vec![0; 1 << 16], vec![0.0; 1 << 16]);
    let (mut link, mut rows) = ([0; link_buffer_len(1024)], [0.0; 256]);
    let flash = Watched::new(RamFlash::new(&mut flash), |change: Change| {
        while change.erased && switches.erase_held.load(SeqCst) {
            switches.erasing.store(true, SeqCst);
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    });
    let mut config = Config::new("mock", Slots { start: 0, slot_len: 1 << 17 });
    (config.remote_arming, config.host_timeout_us) = (true, host_timeout_us);
    let control = ControlLoop::new(Pendulum(uart.1.clone()), Pendulum(uart.1.clone()), &mut rows);
    // The machine's load must not make it late.
    let patient = Tolerance { stale_periods: 1000, missed_deadlines: 1000 };
    let control = control.unwrap().with_tolerance(patient);
    let mut agent = Agent::with_robot(config, flash, &mut memory, &mut link, control).unwrap();
    agent.store(&image).unwrap();
    let mut last = Instant::now();
    while !switches.ended.load(SeqCst) {
        let passed = std::mem::replace(&mut last, Instant::now()).elapsed().as_micros().min(10_000);
        if !switches.clock_stopped.load(SeqCst) {
            switches.now_us.fetch_add(passed as u32, SeqCst);
        }
        while agent.poll(&mut uart) {}
        if switches.chatters.load(SeqCst) {
            uart.write(b"imu: 0.012 -0.004 9.81\r\n");
        }
        let is_armed = agent.control().unwrap().mode() == Mode::Armed;
        switches.armed.store(is_armed, SeqCst);
        switches.ever_armed.fetch_or(is_armed, SeqCst);
        std::thread::sleep(Duration::from_micros(300));
    }
}

struct Mock {
    sandbox: Sandbox,
    switches: Arc<Switches>,
    device: String,
    _terminal: TTYPort,
}

impl Mock {
    fn new(host_timeout_us: Option<u32>) -> Self {
        let (sandbox, switches) = (with_images(), Arc::<Switches>::default());
        let (mut port, terminal) = TTYPort::pair().unwrap();
        port.set_timeout(Duration::ZERO).unwrap();
        let (uart, image) = (Uart(port, switches.clone()), sandbox.read("pendulum.hlt"));
        std::thread::spawn(move || run_firmware(uart, image, host_timeout_us));
        let device = format!("serial:{}", terminal.name().unwrap());
        let mock = Self { sandbox, switches, device, _terminal: terminal };
        mock.sandbox.ok(&mock.with(&["status"]));
        mock
    }

    fn armed() -> Self {
        let mock = Self::new(None);
        mock.sandbox.ok(&mock.with(&["arm"]));
        mock.wait_for(|it| &it.armed, true);
        mock
    }

    fn with<'a>(&'a self, command: &[&'a str]) -> Vec<&'a str> {
        [command, &["--device", &self.device]].concat()
    }

    fn spawn(&self, command: &[&str]) -> Child {
        let mut command = self.sandbox.command(&self.with(command));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn notes(&self, command: &[&str]) -> String {
        let output = self.sandbox.output(&self.with(command));
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    }

    fn wait_for(&self, switch: fn(&Switches) -> &AtomicBool, value: bool) {
        wait_until(|| (switch(&self.switches).load(SeqCst) == value).then_some(()));
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.switches.ended.store(true, SeqCst);
    }
}

fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

#[test]
fn with_the_tx_wire_cut_the_first_bytes_disarm_and_the_user_is_warned() {
    let mock = Mock::armed();
    mock.switches.tx_cut.store(true, SeqCst);
    mock.switches.received.lock().unwrap().clear();
    mock.sandbox.fails(&mock.with(&["disarm"]), &["within 2 s", "treat it as armed"]);
    assert!(!mock.switches.armed.load(SeqCst));
    let (mut decoder, mut frame) = (haltere_agent::frame::Decoder::default(), [0; 16]);
    mock.switches.received.lock().unwrap().iter().find_map(|&it| decoder.feed(it, &mut frame));
    assert_eq!(&frame[3..5], haltere_agent::protocol::DISARM);

    mock.sandbox.fails(&["disarm", "--device", "serial:unplugged"], &["treat it as armed"]);
}

#[test]
fn debug_text_and_a_stopped_clock_do_not_keep_it_armed() {
    let troubles: [fn(&Switches) -> &AtomicBool; 2] = [|it| &it.chatters, |it| &it.clock_stopped];
    for trouble in troubles {
        let mock = Mock::armed();
        trouble(&mock.switches).store(true, SeqCst);
        assert!(mock.sandbox.ok(&mock.with(&["disarm"])).ends_with("is disarmed\n"));
        assert_eq!(mock.sandbox.json(&mock.with(&["status"]))["control"]["mode"], "disarmed");
    }
}

#[test]
fn it_disarms_while_another_command_holds_the_port() {
    let mock = Mock::new(Some(2_000_000));
    let holder = mock.spawn(&["arm"]);
    mock.wait_for(|it| &it.armed, true);
    mock.sandbox.fails(&mock.with(&["status"]), &["another program", "`haltere disarm` works"]);
    // It outlasts the firmware's patience with a silent host.
    let armed_at = mock.switches.now_us.load(SeqCst);
    wait_until(|| (mock.switches.now_us.load(SeqCst) > armed_at + 2_500_000).then_some(()));
    assert!(mock.switches.armed.load(SeqCst));

    mock.sandbox.ok(&mock.with(&["disarm"]));
    let held = holder.wait_with_output().unwrap();
    assert!(held.status.success() && held.stdout.ends_with(b"is disarmed\n"), "{held:?}");
    mock.wait_for(|it| &it.armed, false);
}

#[test]
fn an_arming_that_is_interrupted_or_killed_never_arms() {
    for name in ["INT", "TERM", "KILL"] {
        let mock = Mock::new(None);
        mock.switches.erase_held.store(true, SeqCst);
        let arm = mock.spawn(&["arm"]);
        mock.wait_for(|it| &it.erasing, true);
        signal(&arm, name);
        mock.switches.erase_held.store(false, SeqCst);
        let output = arm.wait_with_output().unwrap();
        let messages = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && (name == "KILL" || messages.contains("is disarmed")));
        assert_eq!(mock.sandbox.json(&mock.with(&["status"]))["control"]["mode"], "disarmed");
        assert!(!mock.switches.ever_armed.load(SeqCst));
    }
}

#[test]
fn flash_and_arm_say_at_what_rate_a_policy_with_no_period_runs() {
    let (mock, sac) = (Mock::new(None), in_project("tests/cases/sb3-sac-pendulum/policy.onnx"));
    assert_eq!(mock.notes(&["arm"]), "");
    mock.sandbox.ok(&mock.with(&["disarm"]));
    mock.sandbox.write("spec.toml", "[action]\nmapping = 'scale'\nlow = -2\nhigh = 2\nsafe = 0");
    mock.sandbox.ok(&["compile", &sac, "--spec", "spec.toml", "-o", "timeless.hlt"]);
    for command in [&["flash", "timeless.hlt"][..], &["arm"]] {
        let notes = mock.notes(command);
        assert!(
            notes.contains("states no period") && notes.contains("50000 µs, at 20 Hz"),
            "{notes}"
        );
    }
}

#[test]
fn a_run_on_a_robot_has_its_firmwares_limits() {
    let mock = Mock::new(None);
    let run = ["run", "--env", "Pendulum-v1", "--episodes", "4"];
    let limited = mock.sandbox.json(&mock.with(&run));
    let free = mock.sandbox.json(&[&run[..], &["pendulum.hlt"]].concat());
    let mean = |report: &serde_json::Value| report["mean_return"].as_f64().unwrap();
    assert!(mean(&limited) < -600.0 && mean(&free) > -300.0, "{limited} {free}");
}
