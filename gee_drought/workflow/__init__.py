"""The steps of a study. They join the other rooms; `Study` is their public face."""
