"""How models read a change: openly if they are capable, and by a checklist if they are small."""
