//! Runs the directed test in tests/faults/ of each fault that can be planted in Rocket. A hart that
//! sees the fault leaves a nonzero value in a1.

use super::*;

#[tokio::test]
#[ignore = "needs Verilator"]
async fn every_fault_of_rocket_is_visible_to_software() {
    let (soc, profile) = build_soc("rocket2", true);
    let is_seen = async |image: &Image, faults: &[String]| {
        let (soc, faults) = (soc.clone(), faults.to_vec());
        let mut target = SimLauncher {
            soc,
            faults: faults.clone(),
            tuned_build: None,
        }
        .start(&profile)
        .await
        .unwrap();
        let observation = run(&mut *target, image, 1).await;
        assert_eq!(observation.ending, Ending::Finished, "{faults:?}");
        (0..2).any(|id| hart(&observation, id).gprs[11] != 0)
    };
    let faults: Vec<_> = soc::faults().iter().filter(|f| f.cpu == "rocket").collect();
    assert!(faults.len() >= 20 && 2 * faults.iter().filter(|f| f.rare).count() >= faults.len());
    let mut wrong = Vec::new();
    for fault in faults {
        let path = format!(
            "{}/tests/faults/{}.s",
            env!("CARGO_MANIFEST_DIR"),
            fault.name
        );
        let source = std::fs::read_to_string(&path).expect(&path);
        let (mut image, _) = program(&format!("li a1, 0\n{source}"));
        image.length = 5000;
        let seen = [
            is_seen(&image, &[]).await,
            is_seen(&image, &[fault.name.to_owned()]).await,
        ];
        wrong.extend((seen != [false, true]).then_some((fault.name, seen)));
    }
    assert_eq!(wrong, [], "seen without the fault, and with it");
}
