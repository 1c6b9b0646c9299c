"""A file for each score, or small family. Every `Score` at the top level of a file is found."""
