"""Quality control: from records as they were read to checked monthly tables, with a verdict on each month."""
