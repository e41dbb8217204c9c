"""What people read: rasters, tables, figures, the report and notebook maps."""
