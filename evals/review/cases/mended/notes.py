from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import JsonResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_GET

from .models import JournalNote


@login_required
@require_GET
def note_list(request):
    notes = JournalNote.objects.filter(owner=request.user).order_by("-id")
    page = Paginator(notes.values("id", "title"), 50).get_page(request.GET.get("page"))
    return JsonResponse({"notes": list(page), "pages": page.paginator.num_pages})


@login_required
@require_GET
def note_detail(request, note_id):
    note = get_object_or_404(JournalNote, pk=note_id, owner=request.user)
    return JsonResponse({"id": note.id, "title": note.title, "body": note.body})
