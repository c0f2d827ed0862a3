"""What every floor needs: settings, records, messages, devices and cores."""
