"""Photos as files: images, video, catalogues, layouts, archives and sheets."""
