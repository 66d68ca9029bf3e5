//! Tests of parsing `--target`, and of the options that each target takes.

use super::{CoreOptions, LinkOptions, PreparedTarget, TargetName, all_faults};
use crate::profile::Profile;

#[test]
fn each_syntax_parses_and_displays_in_its_stored_form() {
    for (given, stored) in [
        ("SIM", "sim"),
        ("model", "model"),
        ("udp://127.0.0.2", "udp://127.0.0.2:1234"),
        ("TCP:127.0.0.2:9", "tcp://127.0.0.2:9"),
        ("serial:/dev/null", "serial:/dev/null"),
        ("serial:///dev/null@9_600", "serial:/dev/null@9600"),
        ("exec:spike -p2 a:b", "exec:spike -p2 a:b"),
    ] {
        assert_eq!(given.parse::<TargetName>().unwrap().to_string(), stored);
    }
    assert_eq!(TargetName::default().to_string(), "sim");
}

#[test]
fn an_unknown_target_lists_the_known_ones() {
    for text in ["", "fpga", "sim:fast"] {
        let message = text.parse::<TargetName>().err().unwrap().to_string();
        for syntax in [
            "the targets are sim",
            "model",
            "udp://HOST[:PORT]",
            "exec:COMMAND",
        ] {
            assert!(message.contains(syntax), "{message}");
        }
    }
}

#[test]
fn options_that_a_target_does_not_take_are_bad_input() {
    let profile = Profile::load("rocket2").unwrap();
    let with_fault = CoreOptions {
        faults: vec!["none".into()],
        ..CoreOptions::default()
    };
    let with_rtl = CoreOptions {
        rtl: vec!["core.v".into()],
        ..CoreOptions::default()
    };
    for (target, core, csr, cause) in [
        ("model", &with_rtl, None, "need --target sim"),
        ("model", &with_fault, None, "the model has no fault `none`"),
        ("sim", &with_fault, None, "rocket2 has no fault `none`"),
        ("exec:true", &with_fault, None, "--fault needs"),
        ("model", &Default::default(), Some("c"), "describes a board"),
        ("udp://127.0.0.2", &Default::default(), None, "needs --csr"),
    ] {
        let link = LinkOptions {
            csr: csr.map(Into::into),
            ..LinkOptions::default()
        };
        let target = target.parse().unwrap();
        let prepared = PreparedTarget::new(&target, &profile, core, &link, &mut |_| {});
        let error = prepared.err().unwrap();
        assert!(error.is_bad_input(), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn the_list_of_faults_covers_the_rtl_and_the_model() {
    for cpu in ["rocket", "model"] {
        assert!(all_faults().any(|fault| fault.cpu == cpu), "{cpu}");
    }
}
