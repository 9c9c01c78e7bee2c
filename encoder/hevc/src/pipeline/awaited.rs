//! A reference picture before it is coded: what each coder waits for.

use std::collections::BTreeMap;
use std::sync::Arc;

use hevc_me_dsp::Sample;
use hevc_me_gpu::code::Kept;
use hevc_me_jobs::{Gate, Promise};

use crate::decide::gpu::Basis;
use crate::model::planes::Decoded;
use crate::model::structure::Role;

/// Reference pictures, by frame number.
pub(super) type ByNumber<T> = BTreeMap<u64, T>;

/// A picture as a decoder will hold it.
pub(super) struct Awaited<S> {
    pub role: Role,
    /// What the CPU's coder waits for.
    pub decoded: Arc<Promise<Arc<Decoded<S>>>>,
    /// What the GPU's coder waits for. Each offer replaces the last.
    pub offer: Arc<Promise<Offer<S>>>,
}

/// The latest form of a picture that the GPU can refer to.
#[derive(Clone)]
pub(super) enum Offer<S> {
    Draft(Draft<S>),
    Final(Arc<Decoded<S>>),
}

/// A picture that the GPU has been given, and that may yet be coded again.
#[derive(Clone)]
pub(super) struct Draft<S> {
    pub kept: Kept,
    /// The host's copy, or `None` after a fault.
    pub fetched: Arc<Promise<Option<Arc<Decoded<S>>>>>,
    pub is_accepted: Arc<Promise<bool>>,
}

impl<S: Sample> Awaited<S> {
    pub fn new(role: Role) -> Arc<Self> {
        Arc::new(Self { role, decoded: Promise::new(), offer: Promise::new() })
    }

    /// Gives the picture, as it is in the stream, to all that refer to it.
    pub fn keep(&self, decoded: Arc<Decoded<S>>) {
        self.offer.keep(Offer::Final(Arc::clone(&decoded)));
        self.decoded.keep(decoded);
    }
}

impl<S: Sample> Offer<S> {
    pub fn basis(&self) -> Basis<S> {
        match self {
            Self::Draft(draft) => Basis::Kept(draft.kept.clone()),
            Self::Final(decoded) => Basis::Decoded(Arc::clone(decoded)),
        }
    }

    pub fn fetched(&self) -> Arc<Promise<Option<Arc<Decoded<S>>>>> {
        match self {
            Self::Draft(draft) => Arc::clone(&draft.fetched),
            Self::Final(decoded) => kept(Some(Arc::clone(decoded))),
        }
    }

    /// `None` if there is no doubt.
    pub fn is_accepted(&self) -> Option<Arc<Promise<bool>>> {
        if let Self::Draft(draft) = self { Some(Arc::clone(&draft.is_accepted)) } else { None }
    }
}

/// A promise that is kept already.
pub(super) fn kept<T: Clone>(value: T) -> Arc<Promise<T>> {
    let promise = Promise::new();
    promise.keep(value);
    promise
}

/// Calls `then` once all these promises are kept, with their values.
pub(super) fn when_all<T: Clone + Send + 'static>(
    promises: ByNumber<Arc<Promise<T>>>,
    then: impl FnOnce(ByNumber<T>) + Send + 'static,
) {
    let all = Gate::new(BTreeMap::new(), then);
    for (number, promise) in promises {
        let one = all.another();
        promise.then(move |value| one.contribute(|values| drop(values.insert(number, value))));
    }
    all.contribute(|_| {});
}
