"""`make bench`: speed and memory of whole processes on generated inputs. See docs/performance.md."""
