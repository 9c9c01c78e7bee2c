//! Holds work back until all its inputs are there, with no thread waiting for them.

use std::sync::{Arc, Mutex};

use crate::lock;

type Listener<T> = Box<dyn FnOnce(T) + Send>;

enum State<T> {
    Pending(Vec<Listener<T>>),
    Kept(T),
}

/// A value that a job will give to everyone who asks.
pub struct Promise<T>(Mutex<State<T>>);

impl<T: Clone> Promise<T> {
    /// One that is not kept yet.
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(State::Pending(Vec::new()))))
    }

    /// Gives the value to all who have asked, and to all who will.
    pub fn keep(&self, value: T) {
        let previous = std::mem::replace(&mut *lock(&self.0), State::Kept(value.clone()));
        if let State::Pending(listeners) = previous {
            listeners.into_iter().for_each(|listener| listener(value.clone()));
        }
    }

    /// Calls `listener` with the value, now or when it comes.
    pub fn then(&self, listener: impl FnOnce(T) + Send + 'static) {
        let value = match &mut *lock(&self.0) {
            State::Pending(listeners) => return listeners.push(Box::new(listener)),
            State::Kept(value) => value.clone(),
        };
        listener(value);
    }
}

struct Gathering<T> {
    inputs: T,
    missing: usize,
    start: Listener<T>,
}

/// One contribution that a start waits for. If one is dropped unused, the start never happens.
pub struct Gate<T>(Arc<Mutex<Option<Gathering<T>>>>);

impl<T> Gate<T> {
    /// The first contribution. The last one to be made calls `start`.
    pub fn new(inputs: T, start: impl FnOnce(T) + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Some(Gathering { inputs, missing: 1, start: Box::new(start) }))))
    }

    /// One more contribution to wait for.
    pub fn another(&self) -> Self {
        lock(&self.0).iter_mut().for_each(|gathering| gathering.missing += 1);
        Self(Arc::clone(&self.0))
    }

    /// Adds to the inputs.
    pub fn contribute(self, fill: impl FnOnce(&mut T)) {
        let complete = lock(&self.0).take_if(|gathering| {
            fill(&mut gathering.inputs);
            gathering.missing -= 1;
            gathering.missing == 0
        });
        if let Some(Gathering { inputs, start, .. }) = complete {
            start(inputs);
        }
    }
}
