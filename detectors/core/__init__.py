"""What every detector rests on: base classes, inputs, summaries and serialisation."""
