// The variant that tries halves and transform splits.

const RESHAPES = true;
