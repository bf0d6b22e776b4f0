//! `haltere infer`, and the files that it reads.

use std::fs;

use crate::support::{Sandbox, in_project, rows};

const CLEAN: &str = "cos_theta,sin_theta,theta_dot\n1,0,0.5\n0.6,-0.8,-1.25\n";

fn pendulum() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&["compile", &in_project("models/pendulum/policy.onnx"), "-o", "p.hlt"]);
    sandbox
}

const INFER: [&str; 4] = ["infer", "p.hlt", "--observations", "rows.csv"];

/// Checks a folder's policy against ONNX Runtime's actions, and each device against the host.
fn check_case(folder: &str, tolerance: f32, devices: &[&str]) {
    let sandbox = Sandbox::new();
    let (onnx, observations) =
        (format!("{folder}/policy.onnx"), format!("{folder}/observations.csv"));
    sandbox.ok(&["compile", &onnx, "-o", "p.hlt"]);
    let infer = |device| {
        sandbox.ok(&["infer", "p.hlt", "--observations", &observations, "--device", device])
    };
    let on_host = infer("host");
    let expected = rows(&fs::read_to_string(format!("{folder}/actions.csv")).unwrap()).concat();
    let largest = expected.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
    let actions = rows(&on_host).concat();
    assert_eq!(actions.len(), expected.len());
    for (got, want) in actions.iter().zip(expected) {
        assert!((got - want).abs() <= tolerance * largest, "{folder}: {got} for {want}");
    }
    for device in devices {
        assert_eq!(infer(device), on_host, "{folder} on {device}");
    }
}

#[test]
fn every_emulated_core_gives_the_hosts_bits() {
    let all = ["qemu:m4", "qemu:m0", "qemu:rv32"];
    let sac = in_project("tests/cases/sb3-sac-pendulum");
    let calibration = format!("{sac}/observations.csv");
    check_case(&sac, 1e-5, &all);
    check_case(&in_project("tests/cases/layernorm-residual"), 1e-4, &all);
    check_case(&in_project("tests/cases/sb3-recurrentppo-lstm"), 1e-4, &["qemu:m4", "qemu:rv32"]);
    sac_at_each_precision(&calibration, &all);
}

fn sac_at_each_precision(observations: &str, devices: &[&str]) {
    for precision in ["i16", "i8"] {
        let sandbox = Sandbox::new();
        sandbox.ok(&[
            "compile",
            &in_project("models/pendulum/policy.onnx"),
            "-o",
            "p.hlt",
            "--env",
            "Pendulum-v1",
            "--precision",
            precision,
        ]);
        let infer = |device| {
            sandbox.ok(&["infer", "p.hlt", "--observations", observations, "--device", device])
        };
        let on_host = infer("host");
        devices
            .iter()
            .for_each(|device| assert_eq!(infer(device), on_host, "{precision} on {device}"));
    }
}

#[test]
fn the_speed_nets_match_onnx_runtime_and_the_m4() {
    for net in ["small-relu", "medium-relu", "medium-relu-all-active", "medium-tanh", "large-elu"] {
        check_case(&in_project(&format!("bench/nets/{net}")), 1e-5, &["qemu:m4"]);
    }
}

#[test]
fn files_as_people_save_them_give_the_same_actions() {
    let sandbox = pendulum();
    sandbox.write("rows.csv", CLEAN);
    let expected = sandbox.ok(&INFER);
    assert_eq!((expected.lines().next(), expected.lines().count()), (Some("torque"), 3));
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "1,0,0.5\n0.6,-0.8,-1.25",
        "\u{feff}1,0,0.5\r\n\r\n0.6,-0.8,-1.25\r\n,,\r\n",
        "1,0,0.5\r0.6,-0.8,-1.25\r",
        "Theta Dot (rad/s),COS_THETA,sin_theta\n0.5,1,0\n-1.25,0.6,-0.8\n",
        "time,cos_theta,sin_theta,note,theta_dot\n0:00,1,0,\"a, b\",0.5\n0:01,0.6,-0.8,,-1.25\n",
        "Run 7\n\ncos_theta;sin_theta;theta_dot;\n1;0;0,5;\n0,6;−0,8;-1,25;\n",
        "cos_theta\tsin_theta\ttheta_dot\n\"1\"\t 0 \t5E-1\n+.6\t-0.8\t-1.25\n",
        "# cos_theta sin_theta theta_dot\n1.0e+00  0.0e+00 5.0e-01\n# a remark\n 6.0e-01 -8.0e-01 -1.25e+00\n",
        "```csv\ncos_theta,,sin_theta,theta_dot\n1,,0,0.5\n0.6,,-0.8,-1.25\n```\n",
        "\"theta_dot\n(rad/s)\",\"cos_theta\n(-)\",\"sin_theta\n(-)\"\n0.5,1,0\n-1.25,0.6,-0.8\n",
        "PID gains: 1.0 0.5 0.1\ndate,2024,1,5\n5\" prop\ncos_theta,sin_theta,theta_dot [rad s^-1]\n1,0,0.5\n0.6,-0.8,-1.25\n",
        "# cos_theta, sin_theta, theta_dot\ntheta_dot,cos_theta,sin_theta\n<dbl>,f64,int16\n0.5,1,0\n-1.25,0.6,-0.8\n",
        "# columns: theta_dot cos_theta sin_theta\n0.5,1,0\n-1.25,0.6,-0.8\n",
        ",0,1,2\n0,1,0,0.5\n1,0.6,-0.8,-1.25\n",
        "obs_2,obs_0,obs_1\n0.5,1,0\nobs_2,obs_0,obs_1\n-1.25,0.6,-0.8\n",
        "obs_2,obs_0,obs_1\nrad/s,-,-\n0.5,1,0\n-1.25,0.6,-0.8\n",
        "cos_theta,sin_theta,theta_dot\n'1,'0,'0.5\n=\"0.6\", \"-0.8\",'-1.25'\n",
        ",1,,0,0.5\n,0.6,,-0.8,-1.25\n",
        "2024\nrate,20,Hz\ntheta_dot,cos_theta,sin_theta\n0.5,1,0\n-1.25,0.6,-0.8\n",
        "t,cos_theta,sin_theta,theta_dot\n0,1,0,0.5\n# a, b, c, d\n#REF!,0.6,-0.8,-1.25\n",
        "cos_theta,sin_theta,theta_dot\n1,0,0.5\n#1,0,7\n0.6,-0.8,-1.25\n",
        "obs.theta_dot,obs.sin_theta,obs.cos_theta\n0.5,0,1\n-1.25,-0.8,0.6\n",
        ",sin_theta_raw,cos_theta_raw,theta_dot_raw\n0,0,1,0.5\n1,-0.8,0.6,-1.25\n",
        "# cos_theta sin_theta theta_dot\n1 0 0.5\n# cos_theta sin_theta theta_dot\n0.6 -0.8 -1.25\n",
        "cos_theta,sin_theta,theta_dot,note\n1,0,0.5\n0.6,-0.8,-1.25,\"two\nlines\n\"\n",
    ];
    for bytes in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        sandbox.write("rows.csv", bytes);
        assert_eq!(sandbox.ok(&INFER), expected, "{}", String::from_utf8_lossy(bytes));
    }
}

#[test]
fn bad_or_ambiguous_files_are_refused_with_the_cause() {
    let sandbox = pendulum();
    let cases: [(&str, &[&str]); 37] = [
        ("t,cos_theta,sin_theta,theta_dot\n0,1,0,0.5\n#1,0,1,7\n", &["line 3", "comment or data"]),
        ("cos_theta,sin_theta,theta_dot\n1,0,0.5\n#NAME?,0,1\n", &["line 3", "not a number"]),
        (
            "# cos_theta sin_theta theta_dot\n1 0 0.5\n# theta_dot cos_theta sin_theta\n0.5 1 0\n",
            &["line 3", "another order"],
        ),
        (",obs_0,obs_1\n0,1,0\n", &["2 columns", "3 are expected"]),
        ("a,b,c\n1,0,0.5\n", &["\"cos_theta\"", "--by-position"]),
        ("# speed x y\n0.5 1 0\n", &["\"cos_theta\"", "--by-position"]),
        ("cos_theta,sin_theta,theta_dot (rpm)\n1,0,30\n", &["rpm", "rad/s"]),
        ("cos_theta,sin_theta,theta_dot\n-,-,deg/s\n1,0,30\n", &["deg/s", "rad/s"]),
        ("cos_theta,sin_theta,theta_dot (deg/s)\n1,0,30\n", &["deg/s", "convert", "rad/s"]),
        ("cos_theta,sin_theta,theta_dot [°/s]\n1,0,30\n", &["convert"]),
        ("1,0,0.5\n\n1,0\n", &["line 3", "2 columns", "3 are expected"]),
        ("1,0,0.5,7\n", &["line 1", "4 columns", "3 are expected"]),
        ("x0,x1\n1,0\n", &["2 columns", "3 are expected"]),
        ("1,zero,0.5\n1,0,0.5\n", &["line 1", "column 2", "\"zero\" is not a number"]),
        ("x0,x1,x2\n1,,0.5\n", &["line 2", "column 2 (x1)", "empty"]),
        ("x0,x1,x2\nNA,NA,NA\n1,0,0.5\n", &["line 2", "\"NA\""]),
        ("theta_dot,x,y\n0.5,1,0\n", &["\"cos_theta\"", "hint: "]),
        ("cos_theta,sin_theta,\"theta_dot\n(deg/s)\"\n1,0,30\n", &["deg/s"]),
        ("cos_theta,sin_theta,\"theta_dot\n(rad/s)\"\n1,0,x\n", &["line 3"]),
        ("# theta_dot (rad/s) cos sin\n0.5 1 0\n", &["\"cos_theta\""]),
        ("speed cos sin\n0.5,1,0\n", &["\"cos_theta\""]),
        ("9,0,0.5\ncos_theta,sin_theta,theta_dot\n1,0,0.5\n", &["line 2", "below rows"]),
        (
            &format!("{CLEAN}cos_theta,sin_theta,theta_dot (deg/s)\n1,0,30\n"),
            &["line 4", "other units"],
        ),
        ("# cos_theta,sin_theta,theta_dot\n# -,-,deg/s\n1,0,30\n", &["deg/s"]),
        ("cos_theta,sin_theta,theta_dot (int16 counts)\n1,0,30\n", &["counts"]),
        ("1;0;1.250\n", &["decimals or thousands"]),
        ("0,1,2\n1,0,0.5\n", &["header or data"]),
        ("", &["no rows"]),
        ("id,cos_theta,sin_theta,theta_dot\n#1,1,0,0.5\n", &["no rows"]),
        ("cos_theta,sin_theta,theta_dot\n1 V,0 V,5 V\n1 V,0 V,5 V\n", &["line 2"]),
        ("cos_theta,sin_theta,theta_dot\nx,y,z\n", &["line 2", "\"x\" is not a number"]),
        ("cos_theta,sin_theta,theta_dot\n1,x\n1,0,0.5\n", &["line 2", "2 columns"]),
        ("1,x\n1,0,0.5\n", &["line 1", "2 columns"]),
        ("cos_theta,sin_theta,theta_dot,reward\n1,0.5,3\n", &["line 2", "3 columns", "4 are"]),
        ("cos_theta,sin_theta,theta_dot,note\n\n1,0,0.5,\"a\n1,0,0.5,b\n", &["quote", "(line 3)"]),
        (
            &format!("{}1,7,0,0.5\n", "1,,0,0.5\n".repeat(300)),
            &["line 301", "column 2 has a value"],
        ),
        ("PK\x03\x04\0\0", &["not text"]),
    ];
    for (text, expected) in cases {
        sandbox.write("rows.csv", text);
        sandbox.fails(&INFER, expected);
    }
}

#[test]
fn positions_are_taken_only_when_asked_for() {
    let sandbox = pendulum();
    sandbox.write("rows.csv", CLEAN);
    let expected = sandbox.ok(&INFER);
    for header in ["a,b,c", "cos,sin,speed (rpm)", "cos_theta,sin_theta,theta_dot [1/s]"] {
        sandbox.write("rows.csv", format!("{header}\n1,0,0.5\n0.6,-0.8,-1.25\n"));
        sandbox.fails(&INFER, &["theta"]);
        assert_eq!(sandbox.ok(&[&INFER[..], &["--by-position"]].concat()), expected, "{header}");
    }
}

#[test]
fn a_row_with_nan_is_named_and_gets_no_action() {
    let sandbox = pendulum();
    for value in ["NaN", "-inf", "1e39"] {
        sandbox.write("rows.csv", format!("{CLEAN}1,{value},0\n1,0,0\n"));
        sandbox.fails(&INFER, &["row 3 (line 4)", "column 2 (sin_theta)", "not a finite number"]);
        assert_eq!(rows(&String::from_utf8(sandbox.output(&INFER).stdout).unwrap()).len(), 2);
    }
}

#[test]
fn long_files_stream() {
    let sandbox = pendulum();
    sandbox.write("rows.csv", "0.6,-0.8,-1.25\n".repeat(50_000));
    let actions = rows(&sandbox.ok(&INFER));
    assert!(actions.len() == 50_000 && actions.iter().all(|action| *action == actions[0]));
}

#[test]
fn each_row_of_a_pipe_is_answered_as_it_comes_and_a_line_resets_the_state() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let (sandbox, policy) =
        (Sandbox::new(), in_project("tests/cases/sb3-recurrentppo-lstm/policy.onnx"));
    for (device, end) in [("host", "\n"), ("host", "\r\n\r\n# a remark\r\n"), ("qemu:m4", "\n\n")] {
        let mut infer =
            sandbox.command(&["infer", &policy, "--observations", "-", "--device", device]);
        let mut child = infer
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (sender, answers) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(output).lines().skip(1).try_for_each(|it| sender.send(it.unwrap()))
        });
        let [first, second, after_reset] = ["reset\n", "", "Reset\n"].map(|before| {
            input.write_all(format!("{before}0.6,0.8,0.5,0{end}").as_bytes()).unwrap();
            answers.recv_timeout(std::time::Duration::from_secs(60)).unwrap()
        });
        assert!(first != second && first == after_reset, "{first} {second} {after_reset}");
        drop(input);
        assert!(child.wait().unwrap().success());
    }
}
