"""From files, folders and pipes to blocks of documents."""
