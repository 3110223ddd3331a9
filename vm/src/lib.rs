//! Frames, the eval loop, hooks and import. Internal to pyweft: nothing here is stable.
