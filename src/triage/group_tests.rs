//! Tests how findings move between groups as a campaign learns of bugs.

use super::{
    Example, GroupEntry, Groups,
    bugs::{Bug, BugPattern},
    test_finding::made_up_finding,
};
use crate::{
    finding::{Cause, Finding, Kind},
    generate::Generator,
    profile::{Avoid, Profile},
    rvwmo::Rule,
};

/// A campaign's groups, with one finding that stands for all.
struct Campaign {
    groups: Groups,
    finding: Finding,
    profile: Profile,
}

impl Campaign {
    fn new() -> Self {
        let text = "version = 1\nbase = 'rocket2'\nweights.length = 0.05";
        let profile = Profile::parse(text, "test").unwrap();
        let program = Generator::new(&profile).unwrap().program(1, 0).0;
        let finding = made_up_finding(&profile, program, Kind::MemoryOrder);
        Self {
            groups: Groups::default(),
            finding,
            profile,
        }
    }

    /// Counts a finding of the program `index`, or with `is_late` revises it. `bug` is what its
    /// reduction showed, if it had one.
    fn see(&mut self, index: u64, impression: BugPattern, bug: Option<Bug>, is_late: bool) {
        self.finding.program.index = index;
        let found = bug.map(|bug| {
            (
                Bug {
                    program: index,
                    ..bug
                },
                Cause::Memory,
            )
        });
        let entry = GroupEntry {
            finding: &self.finding,
            profile: &self.profile,
            impression: Some(&impression),
            reduced: found.as_ref().map(Some),
        };
        if is_late {
            return self.groups.revise(index, Some(&entry));
        }
        let example = (self.groups.would_store(&entry)).then(|| Example::new(&entry, "x".into()));
        self.groups.add(&entry, example);
    }

    /// The title and the count of each group.
    fn titles(&self) -> Vec<String> {
        let groups = self.groups.as_slice().iter();
        Vec::from_iter(groups.map(|group| format!("{} x {}", group.count, group.title())))
    }

    /// The programs whose findings a further reduction may move.
    fn in_doubt(&self) -> Vec<u64> {
        Vec::from_iter(self.groups.examples_in_doubt().map(|example| example.index))
    }
}

/// A bug that needs two harts, and whose erratum leaves out these instructions, if any.
fn bug(pattern: BugPattern, instructions: &[&str]) -> Option<Bug> {
    let avoid = |&name: &&str| Avoid {
        instructions: vec![name.into()],
        ..Avoid::default()
    };
    Some(Bug {
        pattern,
        program: 0,
        listing: String::new(),
        instructions: 100,
        needs_several_harts: true,
        outlives_wide_sfence: false,
        code: Vec::new(),
        avoids: instructions.iter().map(avoid).collect(),
        waives: Vec::new(),
    })
}

/// What a forbidden cycle with a fence suggests.
fn cycle() -> BugPattern {
    BugPattern::Cycle {
        rules: [Rule::Fence].into(),
        fences: ["fence r,r".into()].into(),
        preludes: [].into(),
    }
}

#[test]
fn a_cache_bug_holds_a_broken_reservation_until_a_reduction_tells_them_apart() {
    let mut campaign = Campaign::new();
    campaign.see(1, cycle(), bug(BugPattern::StaleLoad, &[]), false);
    campaign.see(2, BugPattern::Atomicity, None, false);
    assert_eq!(campaign.titles(), ["2 x stale load despite fences"]);
    assert_eq!(campaign.in_doubt(), [2]);

    campaign.see(
        2,
        BugPattern::Atomicity,
        bug(BugPattern::Atomicity, &["lr"]),
        true,
    );
    campaign.see(3, BugPattern::Atomicity, None, false);
    assert_eq!(
        campaign.titles(),
        ["1 x stale load despite fences", "2 x LR/SC is not atomic"]
    );

    // The broken reservation may be behind the stale load in turn, which gets one more trial.
    assert_eq!(campaign.in_doubt(), [1]);
    campaign.see(1, cycle(), bug(BugPattern::StaleLoad, &[]), true);
    assert_eq!(campaign.titles().len(), 2);
    assert!(campaign.in_doubt().is_empty());
}

#[test]
fn a_group_is_tried_once_more_when_a_later_bug_may_be_behind_it() {
    let (seen, dma) = (
        BugPattern::WrongValue(Cause::Dma),
        BugPattern::Code(Cause::Dma),
    );
    let fence = BugPattern::Ordering {
        rule: Rule::Fence,
        after: None,
    };
    for (again, titles) in [
        (&fence, &["3 x broken rule 4: fence"][..]),
        (
            &dma,
            &["2 x wrong result in DMA", "1 x broken rule 4: fence"],
        ),
        (
            &BugPattern::Workload,
            &["2 x wrong result in DMA", "1 x broken rule 4: fence"],
        ),
    ] {
        let mut campaign = Campaign::new();
        campaign.see(1, seen.clone(), bug(dma.clone(), &[]), false);
        campaign.finding.diagnosis.symptom = "another".into();
        campaign.see(2, seen.clone(), None, false);
        assert!(campaign.in_doubt().is_empty());
        campaign.see(3, cycle(), bug(fence.clone(), &["fence r,r"]), false);
        assert_eq!(campaign.in_doubt(), [1]);

        campaign.see(1, seen.clone(), bug(again.clone(), &[]), true);
        assert_eq!(campaign.titles(), titles);
        assert!(campaign.in_doubt().is_empty());
    }
}
