//! Which picture is in which slot of planes. Those that the host has given stay until their room is needed.

use std::any::Any;
use std::sync::{Arc, Weak};

pub(super) type Owner = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
struct Slot {
    /// Its samples are of no use once this is gone.
    owner: Option<Weak<dyn Any + Send + Sync>>,
    /// Whether the host has them too.
    is_given: bool,
    /// The pictures on the device that read or write it.
    users: usize,
    last_use: u64,
}

impl Slot {
    fn is_wanted(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.strong_count() > 0)
    }

    fn is_spare(&self) -> bool {
        self.users == 0 && (self.is_given || !self.is_wanted())
    }
}

pub(super) struct Store {
    slots: Vec<Slot>,
    uses: u64,
}

impl Store {
    pub fn new(slots: usize) -> Self {
        Self { slots: (0..slots).map(|_| Slot::default()).collect(), uses: 0 }
    }

    /// How many slots can be taken.
    pub fn spare(&self) -> usize {
        self.slots.iter().filter(|slot| slot.is_spare()).count()
    }

    /// The slot that has a given picture.
    pub fn find(&self, owner: &Owner) -> Option<usize> {
        let holds =
            |slot: &Slot| slot.owner.as_ref().is_some_and(|own| std::ptr::addr_eq(own.as_ptr(), Arc::as_ptr(owner)));
        self.slots.iter().position(|slot| slot.is_given && holds(slot))
    }

    /// A spare slot for other samples. Unless they are given, nothing takes it while the `owner` lives.
    pub fn take(&mut self, owner: Option<&Owner>, is_given: bool) -> usize {
        let spares = self.slots.iter_mut().enumerate().filter(|(_, slot)| slot.is_spare());
        let (index, slot) =
            spares.min_by_key(|(_, slot)| (slot.is_wanted(), slot.last_use)).expect("the room was counted");
        (slot.owner, slot.is_given) = (owner.map(Arc::downgrade), is_given);
        index
    }

    /// Nothing takes the slot until a matching [`Store::release`].
    pub fn hold(&mut self, slot: usize) {
        self.uses += 1;
        self.slots[slot].users += 1;
        self.slots[slot].last_use = self.uses;
    }

    /// Makes a given picture the first to give way.
    pub fn expect_no_more_use(&mut self, slot: usize) {
        self.slots[slot].last_use = 0;
    }

    pub fn release(&mut self, slot: usize) {
        self.slots[slot].users -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_given_picture_gives_way_last_and_a_coded_one_only_when_nothing_names_it() {
        let (mut store, [given, coded]) = (Store::new(3), [0, 1].map(|number| Arc::new(number) as Owner));
        let mut take = |owner, is_given| {
            let slot = store.take(owner, is_given);
            store.hold(slot);
            store.release(slot);
            slot
        };
        assert_eq!(
            [take(Some(&given), true), take(Some(&coded), false), take(None, false), take(None, false)],
            [0, 1, 2, 2]
        );
        assert_eq!([&given, &coded].map(|owner| store.find(owner)), [Some(0), None]);
        store.hold(2);
        assert_eq!((store.spare(), store.take(None, false)), (1, 0));
        drop(coded);
        assert_eq!(store.spare(), 2);
    }
}
