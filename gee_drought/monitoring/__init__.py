"""`Monitor`: a published model, its monthly series and its bulletins. And checking an account before a run."""
