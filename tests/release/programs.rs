//! With `generator = 1`, `gen` writes the programs of release 8820027, byte for byte. `reduce`
//! relies on that for a stored finding, since it generates the program again. The ELF is left out:
//! it holds the same image, but also today's exit routine.

use std::{collections::BTreeSet, fs};

use sha2::{Digest, Sha256};

use crate::common::{Workdir, release};

/// The profiles whose generated programs are compared with the release's, with spaces between.
const SOCS: &str = "rocket2 rocket4 vexriscv2 vexriscv4 spike spike32 qemu qemu32 every-key.toml";

#[test]
fn gen_writes_the_programs_of_the_release() {
    let (dir, mut digests) = (Workdir::new(), BTreeSet::new());
    let every_key = fs::read_to_string(release::fixture("every-key.toml")).unwrap();
    dir.write("every-key.toml", &format!("generator = 1\n{every_key}"));
    for soc in SOCS.split(' ') {
        dir.profile(soc, &format!("generator = 1\nname = '{soc}'"));
        let file = if soc.ends_with(".toml") {
            soc
        } else {
            "core.toml"
        };
        dir.expect(
            &format!("gen --soc {file} --seed 1 --programs 3 --out out/{soc}"),
            0,
            &[],
        );
        for file in fs::read_dir(dir.path("out").join(soc))
            .unwrap()
            .map(Result::unwrap)
        {
            let digest = hex::encode(&Sha256::digest(fs::read(file.path()).unwrap())[..8]);
            digests.insert(format!("{soc} {} {digest}", file.file_name().display()));
        }
    }
    release::assert_kept("programs.txt", "", &digests);
}
