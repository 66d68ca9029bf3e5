//! Accesses through more superpages than a small TLB holds, with no fence between them.

use super::{memory, privilege};
use crate::{
    emit::{Emitter, fragment},
    generate::kind::Kind,
    profile::Feature,
};

pub const KINDS: &[Kind] =
    &[Kind::new(Feature::Paging, 0.1, access_many_superpages)
        .after(privilege::enter_translated_mode)];

fn access_many_superpages(e: &mut Emitter) {
    let Some(tables) = e.page_tables() else {
        return;
    };
    let pages = tables.fault_page_aliases().to_vec();
    for _ in 0..2 * pages.len() {
        fragment::optional_part(e, Feature::Paging, |e| {
            privilege::enter_translated_mode(e);
            let page = e.rng().pick(&pages);
            memory::fault_page_access(e, page);
        });
    }
}
