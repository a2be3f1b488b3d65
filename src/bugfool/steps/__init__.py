"""The workflow's front: one module for each rule."""
