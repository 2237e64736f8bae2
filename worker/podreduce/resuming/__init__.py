"""What a resumable job keeps of its work, and how its next run goes on from there."""
