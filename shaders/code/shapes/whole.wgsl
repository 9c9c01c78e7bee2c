// The variant for the faster presets. Merely being able to try other shapes would slow the kernel by a sixteenth.

const RESHAPES = false;
