// Requests to the kernel. Every view of a widget hears every answer, so each request has an id.
class Kernel {
  waiting = new Map();
  lanes = new Map();

  constructor(model) {
    this.model = model;
  }

  ask(request, onProgress) {
    const id = Math.random().toString(36);
    return new Promise((resolve) => {
      this.waiting.set(id, { resolve, onProgress });
      this.model.send({ ...request, id });
    });
  }

  // One request of a type is under way at a time. Of those made meanwhile, only the last is sent,
  // and `onAnswer` hears only of a request that nothing has overtaken.
  async askLatest(request, onAnswer = () => {}) {
    const isUnderWay = this.lanes.has(request.type);
    this.lanes.set(request.type, { request, onAnswer });
    if (isUnderWay) return;
    let sent, answer;
    while (sent !== this.lanes.get(request.type)) {
      sent = this.lanes.get(request.type);
      answer = await this.ask(sent.request);
    }
    this.lanes.delete(request.type);
    sent.onAnswer(answer);
  }

  // The last request of this type, until it is answered.
  pending(type) {
    return this.lanes.get(type)?.request;
  }

  onMessage({ id, progress, ...answer }, [file] = []) {
    if (progress) return this.waiting.get(id)?.onProgress(progress);
    this.waiting.get(id)?.resolve({ ...answer, file });
    this.waiting.delete(id);
  }
}
